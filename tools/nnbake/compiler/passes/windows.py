"""Letting a convolution absorb the PAD or QUANTIZE before it."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.ir.ops.movement import PADS
from nnbake.ir.ops.padding import padding_value
from nnbake.ir.ops.windows import Windowed, window_axes
from nnbake.ir.problems import expands_one_channel


def fold_padding(graph: Graph) -> None:
    producers = graph.producers()
    for op in graph.ops:
        pad = producers.get(op.inputs[0]) if op.kind in CONVOLUTIONS else None
        if pad and _pads_image_with_zeros(pad):
            window = Windowed.of(op)
            (top, bottom), (left, right) = np.add(window.margins, pad.inputs[1].values[1:3]).tolist()
            op.attributes = replace(window, margins=((top, bottom), (left, right)))
            op.inputs[0], op.layers = pad.inputs[0], pad.layers + op.layers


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
    """Say whether the convolution's kernel widens its input into scratch memory before it multiplies."""
    y, x = (axis.cropped()[0] for axis in window_axes(op))
    return y.outputs * x.outputs > 1 and not expands_one_channel(op.inputs[0], y, x)


def _pads_image_with_zeros(op: Op) -> bool:
    if op.kind not in PADS:
        return False
    source, output = op.inputs[0], op.outputs[0]
    batch, _, _, channels = op.inputs[1].values
    zeros = padding_value(op) == output.zero_point and source.quantization == output.quantization
    return zeros and not (batch.any() or channels.any())
