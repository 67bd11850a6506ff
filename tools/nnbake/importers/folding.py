"""Folding the scalings, shifts and rectifiers of a float graph into the layers before them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnbake.importers.builder import floats
from nnbake.ir import Activation, Fused, Graph, Op, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.reshapes import RESHAPES
from nnbake.ir.ops.weighted import bias_of, with_bias

_FUSABLE = {"RELU": Activation.RELU, "RELU6": Activation.RELU6, "RELU_N1_TO_1": Activation.RELU_N1_TO_1}
_ARITHMETIC = ("ADD", "SUB", "MUL")
_PASSED = (*RESHAPES, "SLICE")


def fold_into_earlier_layers(graph: Graph, otherwise: Callable[[Op], list[Op]] = lambda op: [op]) -> None:
    """Fold each scaling, shift and rectifier into the layer before it, which takes care of batch normalisations.

    `otherwise` gives what takes the place of an operator that is not folded. Later operators may fold into that.
    """
    readers, writers, kept = graph.consumers(), graph.producers(), []

    def sole_writer(tensor: Tensor) -> Op | None:
        return writers.get(tensor) if len(readers[tensor]) <= 1 and tensor not in graph.outputs else None

    for op in graph.ops:
        computed = [tensor for tensor in op.inputs if not tensor.constant]
        layer = writer = sole_writer(computed[0]) if len(computed) == 1 else None
        # A one-dimensional convolution is a two-dimensional one between reshapes, and a slice may crop its result.
        while layer and layer.kind in _PASSED and layer.inputs[0].shape[-1:] == layer.outputs[0].shape[-1:]:
            layer = sole_writer(layer.inputs[0])
        if writer and layer and _absorb(layer, op):
            writer.outputs, writers[op.outputs[0]] = op.outputs, writer
        else:
            for new in otherwise(op):
                kept.append(new)
                writers |= dict.fromkeys(new.outputs, new)
    graph.ops = kept


def _absorb(layer: Op, op: Op) -> bool:
    """Have the layer do the work of the operator that follows it, if it can."""
    axis = OPERATORS[layer.kind].quantization.weight_axis
    if (axis is None and layer.kind not in _ARITHMETIC) or Fused.of(layer).activation is not Activation.NONE:
        return False
    if op.kind in _FUSABLE:
        layer.attributes = replace(Fused.of(layer), activation=_FUSABLE[op.kind])
        return True
    if axis is None or not (scaling := channel_scaling(op)):
        return False
    weights, bias = layer.inputs[1], bias_of(layer)
    if not weights.constant or (bias and not bias.constant):
        return False
    gains, offsets = scaling
    along_channels = [-1 if each == axis else 1 for each in range(len(weights.shape))]
    if (gains != 1).any():
        layer.inputs[1] = floats(weights.name, weights.values * gains.reshape(along_channels))
    shifted = offsets + (bias.values.ravel() * gains if bias else 0)
    layer.inputs = with_bias(layer, layer.inputs, floats(f"{weights.name}/bias", shifted))
    layer.attributes = replace(Fused.of(layer), activation=Fused.of(op).activation)
    return True


def channel_scaling(op: Op) -> tuple[np.ndarray, np.ndarray] | None:
    """If the operator multiplies or shifts each channel by a constant, return each channel's gain and offset."""
    if op.kind not in _ARITHMETIC or op.inputs[0].constant == op.inputs[1].constant:
        return None
    source, constant = op.inputs[::-1] if op.inputs[0].constant else op.inputs
    by_channel = constant.size == 1 or (constant.size,) == constant.shape[-1:]
    if not (is_float_constant(constant) and by_channel and source.shape and source.shape == op.outputs[0].shape):
        return None
    values = np.broadcast_to(constant.values.ravel().astype(float), source.shape[-1:])
    ones = np.ones_like(values)
    if op.kind == "MUL":
        return values, np.zeros_like(values)
    if op.kind == "ADD":
        return ones, values
    return (ones, -values) if source is op.inputs[0] else (-ones, values)


def is_float_constant(tensor: Tensor) -> bool:
    return tensor.constant and tensor.dtype == "float32"
