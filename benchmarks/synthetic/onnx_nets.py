"""Synthetic ONNX models with random weights. Only this module of the package needs the onnx extra."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Net:
    """`net.Relu(x)` adds a node and returns its output's name. An input that is no name becomes a constant."""

    def __init__(self, opset: int = 17, seed: int = 0) -> None:
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.inputs: list[onnx.ValueInfoProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def input(self, *shape: int | str, dtype: int = onnx.TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(f"x{len(self.inputs)}", dtype, shape))
        return self.inputs[-1].name

    def weights(self, *shape: int) -> np.ndarray:
        return (self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def constant(self, values: Any) -> str:
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype == float else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        def add(*inputs: Any, outputs: int = 1, name: str | None = None, **attributes: Any) -> str | list[str]:
            name = name or f"{kind.lower()}{len(self.nodes)}"
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            results = [f"{name}:{number}" for number in range(outputs)]
            self.nodes.append(helper.make_node(kind, names, results, name, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def conv(self, x: str, channels: int, filters: int, *taps: int, **attributes: Any) -> str:
        depth = channels // attributes.get("group", 1)
        return self.Conv(x, self.weights(filters, depth, *taps), self.weights(filters), **attributes)

    def linear(self, x: str, depth: int, units: int) -> str:
        return self.Gemm(x, self.weights(units, depth), self.weights(units), transB=1)

    def batch_norm(self, x: str, channels: int) -> str:
        return self.BatchNormalization(x, *self.weights(3, channels), self.weights(channels) ** 2 + 0.5)

    def graph(self, *outputs: str) -> onnx.GraphProto:
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "synthetic", self.inputs, results, self.constants)

    def model(self, *outputs: str) -> onnx.ModelProto:
        model = helper.make_model(self.graph(*outputs), opset_imports=[helper.make_opsetid("", self.opset)])
        model.ir_version = 10
        return model


def small_cnn(net: Net, batch: int | str = "batch") -> onnx.ModelProto:
    x = net.Relu(net.batch_norm(net.conv(net.input(batch, 3, 9, 8), 3, 4, 3, 3, pads=[1] * 4), 4))
    x = net.Clip(net.Add(net.conv(x, 4, 4, 3, 3, pads=[1] * 4, group=4), x), 0.0, 6.0)
    x = net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    return net.model(net.Softmax(net.linear(net.Flatten(x), 64, 5)))


def recurrent(
    net: Net, kind: str, x: str, features: int, units: int, direction: str = "forward", **attributes: Any
) -> list[str]:
    rows, passes = {"LSTM": 4, "GRU": 3, "RNN": 1}[kind] * units, 2 if direction == "bidirectional" else 1
    weights = [net.weights(passes * rows, depth).reshape(passes, rows, depth) for depth in (features, units)]
    initial = ["", *attributes.pop("initial")] if "initial" in attributes else []
    return getattr(net, kind)(
        x,
        *weights,
        net.weights(passes, 2 * rows),
        *initial,
        hidden_size=units,
        direction=direction,
        outputs=3 if kind == "LSTM" else 2,
        **attributes,
    )


def attention(net: Net, x: str, steps: int, width: int, heads: int, mask: float = -np.inf) -> str:
    """Causal self-attention with a residual and a layer norm, with the shape arithmetic of a dynamic batch."""
    batch = net.Slice(net.Shape(x), [0], [1])
    by_head = net.Concat(batch, [steps, heads, -1], axis=0)
    projected = net.Add(net.MatMul(x, net.weights(3 * width, width).T), net.weights(3 * width))
    q, k, v = (net.Reshape(part, by_head) for part in net.Split(projected, [width] * 3, axis=2, outputs=3))
    scores = net.Div(net.MatMul(net.Transpose(q, perm=[0, 2, 1, 3]), net.Transpose(k, perm=[0, 2, 3, 1])), 2.0)
    shares = net.Softmax(net.Where(np.tri(steps) == 0, mask, scores))
    shares = net.Where(net.IsNaN(shares), 0.0, shares)
    mixed = net.Transpose(net.MatMul(shares, net.Transpose(v, perm=[0, 2, 1, 3])), perm=[0, 2, 1, 3])
    return net.LayerNormalization(net.Add(x, net.Reshape(mixed, net.Shape(x))), *net.weights(2, width))
