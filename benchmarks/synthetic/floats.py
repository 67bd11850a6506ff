"""The float form of a synthetic quantized model."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.lstm import LSTM

_WITH_WEIGHTS = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", LSTM)


def in_float(graph: Graph, weights: str = "float32") -> Graph:
    """`weights` is "float32", "float16", or "int8" for a hybrid model. Each is stored as TensorFlow stores it."""
    graph, rng = graph.copy(), np.random.default_rng(0)
    matrices = [t for op in graph.ops if op.kind in _WITH_WEIGHTS for t in op.inputs if t.constant and t.shape[1:]]
    for op in graph.ops:
        op.intermediates = []
        if op.kind in ("QUANTIZE", "DEQUANTIZE"):
            op.kind, op.attributes = "RESHAPE", OPERATORS["RESHAPE"].attributes()
            op.inputs.append(_shape_of(op.outputs[0]))
    for tensor in graph.tensors():
        if tensor.quantization and not (weights == "int8" and tensor in matrices):
            if tensor.constant:  # Trained weights lie on no grid.
                tensor.data = tensor.real_values() * rng.uniform(0.99, 1.01, tensor.shape).astype(np.float32)
            tensor.dtype, tensor.quantization = "float32", None
    if weights == "float16":
        graph.ops[:0] = [_widening(tensor) for tensor in dict.fromkeys(matrices)]
    return graph


def _shape_of(tensor: Tensor) -> Tensor:
    return Tensor("shape", (len(tensor.shape),), "int32", data=np.array(tensor.shape, np.int32))


def _widening(tensor: Tensor) -> Op:
    stored = replace(tensor, dtype="float16", data=tensor.values.astype(np.float16))
    tensor.data = None
    return Op("DEQUANTIZE", [stored], [tensor])
