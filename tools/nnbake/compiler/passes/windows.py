"""Giving convolutions and pools their geometry outright, and letting the former absorb a PAD or QUANTIZE."""

from dataclasses import replace

from nnbake.ir import Graph, Op
from nnbake.ir.sliding import CONVOLUTIONS, POOLS, Sliding
from nnbake.kernels.spread import is_spread


def resolve_windows(graph: Graph) -> None:
    for op in graph.ops:
        if op.kind in CONVOLUTIONS + POOLS:
            op.options = Sliding.of(op)


def fold_padding(graph: Graph) -> None:
    producers = graph.producers()
    for op in graph.ops:
        pad = producers.get(op.inputs[0]) if op.kind in CONVOLUTIONS else None
        if pad and _pads_image_with_zeros(pad):
            source, (top, left) = pad.inputs[0], pad.inputs[1].values[1:3, 0].tolist()
            y = replace(op.options.y, length=source.shape[1], before=op.options.y.before + top)
            x = replace(op.options.x, length=source.shape[2], before=op.options.x.before + left)
            op.inputs[0], op.options, op.layers = source, replace(op.options, y=y, x=x), pad.layers + op.layers


def read_unsigned_input(graph: Graph) -> None:
    """Staging takes off the zero point anyway, so it may as well read a model's uint8 input before its QUANTIZE."""
    producers = graph.producers()
    for op in graph.ops:
        quantize = producers.get(op.inputs[0]) if op.kind in CONVOLUTIONS else None
        if quantize and quantize.kind == "QUANTIZE" and _is_staged(op):
            unsigned, signed = quantize.inputs[0], quantize.outputs[0]
            same_values = (unsigned.scale, unsigned.zero_point - 128) == (signed.scale, signed.zero_point)
            if (unsigned.dtype, signed.dtype) == ("uint8", "int8") and same_values:
                op.inputs[0], op.layers = unsigned, quantize.layers + op.layers


def _is_staged(op: Op) -> bool:
    y, x = op.options.y, op.options.x
    return y.outputs * x.outputs > 1 and not is_spread(op.inputs[0], y.cropped()[0], x.cropped()[0])


def _pads_image_with_zeros(op: Op) -> bool:
    if op.kind not in ("PAD", "PADV2"):
        return False
    source, output, value = op.inputs[0], op.outputs[0], op.optional(2)
    zeros = not value or (value.constant and value.values.item() == output.zero_point)
    return zeros and source.quantization == output.quantization and not op.inputs[1].values[[0, 3]].any()
