"""Rewrites of a float graph that leave its meaning alone, and leave fewer values to be rounded."""

from dataclasses import replace

import numpy as np

from nnbake.compiler.passes.compact_weights import widen_constants
from nnbake.compiler.passes.dead_code import remove_dead_ops
from nnbake.importers.builder import floats, integers
from nnbake.ir import Activation, Fused, Graph, Op, Tensor
from nnbake.ir.ops.convolution import ConvolutionAttributes
from nnbake.ir.ops.reductions import ReductionAttributes
from nnbake.ir.ops.reshapes import RESHAPES, reshaping
from nnbake.ir.ops.weighted import bias_of
from nnbake.ir.ops.windows import window_axes
from nnbake.ir.resolve import resolve
from nnbake.quantize.rules import rule_of
from nnbake.quantize.weights import with_bias

_FUSABLE = {"RELU": Activation.RELU, "RELU6": Activation.RELU6, "RELU_N1_TO_1": Activation.RELU_N1_TO_1}
_ARITHMETIC = ("ADD", "SUB", "MUL")


def folded(original: Graph) -> Graph:
    """Return a copy of the graph in the form in which it is quantized."""
    graph = original.copy()
    widen_constants(graph)
    resolve(graph, {})  # Any reshaping of the widened constants can be done now.
    remove_dead_ops(graph)
    for op in graph.ops:
        _as_multiplication(op)
        _average_with_a_scale_of_its_own(op)
    _fold_into_earlier_layers(graph)
    return graph


def _as_multiplication(op: Op) -> None:
    """These operators would stay in float, and MUL does not."""
    if op.kind == "DIV" and _is_float_constant(divisor := op.inputs[1]) and divisor.values.all():
        op.kind, op.inputs[1] = "MUL", floats(divisor.name, 1 / divisor.values)
    elif op.kind in ("SQUARE", "NEG") and op.inputs[0].dtype == "float32":
        op.inputs.append(op.inputs[0] if op.kind == "SQUARE" else floats("minus_one", -1))
        op.kind, op.attributes = "MUL", Fused()


def _average_with_a_scale_of_its_own(op: Op) -> None:
    """A pool must keep its input's scale, of which the averages of whole pictures use a small part. MEAN need not."""
    if op.kind != "AVERAGE_POOL_2D" or Fused.of(op).activation is not Activation.NONE:
        return
    if all(axis.outputs == 1 and axis.taps - axis.before >= axis.length for axis in window_axes(op)):
        op.kind, op.attributes = "MEAN", ReductionAttributes(keep_dims=True)
        op.inputs.append(integers("axes", [1, 2]))


def _fold_into_earlier_layers(graph: Graph) -> None:
    """Fold each scaling, shift and rectifier into the layer before it, which takes care of batch normalisations."""
    readers, writers, kept = graph.consumers(), graph.producers(), []

    def sole_writer(tensor: Tensor) -> Op | None:
        return writers.get(tensor) if len(readers[tensor]) <= 1 and tensor not in graph.outputs else None

    for op in graph.ops:
        computed = [tensor for tensor in op.inputs if not tensor.constant]
        layer = writer = sole_writer(computed[0]) if len(computed) == 1 else None
        # A one-dimensional convolution is a two-dimensional one between reshapes.
        while layer and layer.kind in RESHAPES and layer.inputs[0].shape[-1:] == layer.outputs[0].shape[-1:]:
            layer = sole_writer(layer.inputs[0])
        if writer and layer and _absorb(layer, op):
            writer.outputs, writers[op.outputs[0]] = op.outputs, writer
        else:
            for new in _scaling_as_convolution(op):
                kept.append(new)
                writers |= dict.fromkeys(new.outputs, new)
    graph.ops = kept


def _absorb(layer: Op, op: Op) -> bool:
    """Have the layer do the work of the operator that follows it, if it can."""
    axis = rule_of(layer).weight_axis
    if (axis is None and layer.kind not in _ARITHMETIC) or Fused.of(layer).activation is not Activation.NONE:
        return False
    if op.kind in _FUSABLE:
        layer.attributes = replace(Fused.of(layer), activation=_FUSABLE[op.kind])
        return True
    if axis is None or not (scaling := _channel_scaling(op)):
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


def _scaling_as_convolution(op: Op) -> list[Op]:
    """As a 1x1 depthwise convolution, a scaling has exact factors, and can absorb the shift that follows it.

    MUL and ADD would round each channel's constants to one scale, and round their results twice.
    """
    scaling = _channel_scaling(op)
    if not scaling or all(np.ptp(values) == 0 for values in scaling):  # one constant for all makes a table
        return [op]
    (gains, offsets), output = scaling, op.outputs[0]
    source = next(tensor for tensor in op.inputs if not tensor.constant)
    constants = floats(f"{output.name}/gains", gains.reshape(1, 1, 1, -1)), floats(f"{output.name}/offsets", offsets)
    attributes = ConvolutionAttributes(activation=Fused.of(op).activation)
    if len(output.shape) == 4:
        return [Op("DEPTHWISE_CONV_2D", [source, *constants], [output], attributes, layers=op.layers)]
    picture = (1, output.size // len(gains), 1, len(gains))
    before, after = (Tensor(tensor.name, picture, "float32") for tensor in (source, output))
    convolution = Op("DEPTHWISE_CONV_2D", [before, *constants], [after], attributes, layers=op.layers)
    return [reshaping(source, before, op.layers), convolution, reshaping(after, output, op.layers)]


def _channel_scaling(op: Op) -> tuple[np.ndarray, np.ndarray] | None:
    """If the operator multiplies or shifts each channel by a constant, return each channel's gain and offset."""
    if op.kind not in _ARITHMETIC or op.inputs[0].constant == op.inputs[1].constant:
        return None
    source, constant = op.inputs[::-1] if op.inputs[0].constant else op.inputs
    by_channel = constant.size == 1 or (constant.size,) == constant.shape[-1:]
    if not (_is_float_constant(constant) and by_channel and source.shape and source.shape == op.outputs[0].shape):
        return None
    values = np.broadcast_to(constant.values.ravel().astype(float), source.shape[-1:])
    ones = np.ones_like(values)
    if op.kind == "MUL":
        return values, np.zeros_like(values)
    if op.kind == "ADD":
        return ones, values
    return (ones, -values) if source is op.inputs[0] else (-ones, values)


def _is_float_constant(tensor: Tensor) -> bool:
    return tensor.constant and tensor.dtype == "float32"
