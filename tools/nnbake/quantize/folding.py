"""Rewrites of a float graph that leave its meaning alone, and leave fewer values to be rounded."""

import numpy as np

from nnbake.compiler.passes.compact_weights import widen_constants
from nnbake.compiler.passes.dead_code import remove_dead_ops
from nnbake.importers.builder import floats, integers
from nnbake.importers.folding import channel_scaling, fold_into_earlier_layers, is_float_constant
from nnbake.ir import Activation, Fused, Graph, Op, Tensor
from nnbake.ir.ops.convolution import ConvolutionAttributes
from nnbake.ir.ops.reductions import ReductionAttributes
from nnbake.ir.ops.reshapes import reshaping
from nnbake.ir.ops.windows import window_axes
from nnbake.ir.resolve import resolve


def folded(original: Graph) -> Graph:
    """Return a copy of the graph in the form in which it is quantized."""
    graph = original.copy()
    widen_constants(graph)
    resolve(graph, {})  # Any reshaping of the widened constants can be done now.
    remove_dead_ops(graph)
    for op in graph.ops:
        _as_multiplication(op)
        _average_with_a_scale_of_its_own(op)
    fold_into_earlier_layers(graph, otherwise=_scaling_as_convolution)
    return graph


def _as_multiplication(op: Op) -> None:
    """These operators would stay in float, and MUL does not."""
    if op.kind == "DIV" and is_float_constant(divisor := op.inputs[1]) and divisor.values.all():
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


def _scaling_as_convolution(op: Op) -> list[Op]:
    """As a 1x1 depthwise convolution, a scaling has exact factors, and can absorb the shift that follows it.

    MUL and ADD would round each channel's constants to one scale, and round their results twice.
    """
    scaling = channel_scaling(op)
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
