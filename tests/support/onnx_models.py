"""Small synthetic ONNX models, and comparing their imported graphs with onnxruntime."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from nnbake.importers.onnx import graph_of
from nnbake.importers.onnx.runtime import run_model
from nnbake.ir.checker import check_graph
from nnbake.reference.interpreter import run_reference
from nnbake.tflite import read_model, write_model


class Net:
    """`net.Relu(x)` adds a node and returns its output's name. An input that is no name becomes a constant."""

    def __init__(self, opset=17, seed=0):
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.inputs, self.nodes, self.constants = [], [], []

    def input(self, *shape, dtype=onnx.TensorProto.FLOAT):
        self.inputs.append(helper.make_tensor_value_info(f"x{len(self.inputs)}", dtype, shape))
        return self.inputs[-1].name

    def weights(self, *shape):
        return (self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype == float else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, kind):
        def add(*inputs, outputs=1, name=None, **attributes):
            name = name or f"{kind.lower()}{len(self.nodes)}"
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            results = [f"{name}:{number}" for number in range(outputs)]
            self.nodes.append(helper.make_node(kind, names, results, name, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def conv(self, x, channels, filters, *taps, **attributes):
        depth = channels // attributes.get("group", 1)
        return self.Conv(x, self.weights(filters, depth, *taps), self.weights(filters), **attributes)

    def linear(self, x, depth, units):
        return self.Gemm(x, self.weights(units, depth), self.weights(units), transB=1)

    def batch_norm(self, x, channels):
        return self.BatchNormalization(x, *self.weights(3, channels), self.weights(channels) ** 2 + 0.5)

    def graph(self, *outputs):
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        return helper.make_graph(self.nodes, "synthetic", self.inputs, results, self.constants)

    def model(self, *outputs):
        model = helper.make_model(self.graph(*outputs), opset_imports=[helper.make_opsetid("", self.opset)])
        model.ir_version = 10
        return model


def run_graph(graph, inputs):
    """The outputs of the written file in LiteRT. The first axis of each array counts samples."""
    check_graph(graph)
    runs = run_reference(read_model(write_model(graph)).data, zip(*inputs, strict=True), reset=True)
    return [np.stack(outputs) for outputs in zip(*(run.outputs for run in runs), strict=True)]


def imported(model, channels_last=False, tolerance=1e-5):
    """The model's graph, after checking that it computes what onnxruntime does."""
    graph, random = graph_of(model, channels_last), np.random.default_rng(0)
    inputs = [
        random.normal(size=(3, *x.shape)).astype(x.dtype)
        if x.dtype == "float32"
        else random.integers(5, size=(3, *x.shape)).astype(x.dtype)
        for x in graph.inputs
    ]
    for found, wanted in zip(run_graph(graph, inputs), run_model(model, inputs, channels_last), strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * max(np.abs(wanted).max(), 1))
    return graph


def kinds(graph):
    """The operators that do work, which a reshape does not."""
    return [op.kind for op in graph.ops if op.kind != "RESHAPE"]


def small_cnn(net, batch="batch"):
    x = net.Relu(net.batch_norm(net.conv(net.input(batch, 3, 9, 8), 3, 4, 3, 3, pads=[1] * 4), 4))
    x = net.Clip(net.Add(net.conv(x, 4, 4, 3, 3, pads=[1] * 4, group=4), x), 0.0, 6.0)
    x = net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    return net.model(net.Softmax(net.linear(net.Flatten(x), 64, 5)))


def recurrent(net, kind, x, features, units, direction="forward", **attributes):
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


def attention(net, x, steps, width, heads, mask=-np.inf):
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
