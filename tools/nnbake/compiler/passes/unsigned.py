"""Bringing old uint8 models into the forms that later stages know."""

from dataclasses import replace

from nnbake.ir import Graph, Op, Quantization, Tensor
from nnbake.ir.ops.fusions import TableAttributes
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.weighted import WEIGHTED, centred


def centre_weights(graph: Graph) -> None:
    """The zero point comes off the weights, which may then need 9 bits. Those that layers share stay shared."""
    signed: dict[Tensor, Tensor] = {}
    for op in graph.ops:
        if op.kind in WEIGHTED and (weights := op.inputs[1]).dtype == "uint8":
            if weights not in signed:
                values, quantization = centred(weights), Quantization.of(weights.scale)
                signed[weights] = replace(weights, dtype=values.dtype.name, quantization=quantization, data=values)
            op.inputs[1] = signed[weights]


def rescale_before_joining(graph: Graph) -> None:
    """A part whose scale differs from the whole's first goes through a table: that of a CONCATENATION of it alone."""
    ops = []
    for op in graph.ops:
        for position, part in enumerate(op.inputs if op.kind == "CONCATENATION" else ()):
            whole = op.outputs[0]
            if part.size and (part.scale, part.zero_point) != (whole.scale, whole.zero_point):
                op.inputs[position] = rescaled = Tensor(part.name, part.shape, part.dtype, whole.quantization)
                alone = Op(op.kind, [part], [rescaled], JoinAttributes(), layers=op.layers)
                ops.append(Op("table", [part], [rescaled], TableAttributes(ops=(alone,)), layers=op.layers))
        ops.append(op)
    graph.ops = ops
