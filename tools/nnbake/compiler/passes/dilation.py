"""Restoring a dilated convolution that the converter wrote as SPACE_TO_BATCH_ND, a plain one, BATCH_TO_SPACE_ND."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op, Shape, Tensor
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.ir.ops.reshapes import RESHAPES, reshaping
from nnbake.ir.ops.windows import Windowed, margins_of, window_axes
from nnbake.ir.sliding import Axis


def restore_dilation(graph: Graph) -> None:
    producers = graph.producers()
    graph.ops = [new for op in graph.ops for new in _restored(op, producers) or [op]]


def _restored(to_space: Op, producers: dict[Tensor, Op]) -> list[Op] | None:
    """Return what replaces the operator, if it ends such a sequence."""

    def before(op: Op, kinds: tuple[str, ...]) -> Op | None:
        """Return the operator that makes its input, looking through one reshape, if it is of one of these kinds."""
        earlier = producers.get(op.inputs[0])
        if earlier and earlier.kind in RESHAPES:
            earlier = producers.get(earlier.inputs[0])
        return earlier if earlier and earlier.kind in kinds else None

    conv = before(to_space, CONVOLUTIONS) if to_space.kind == "BATCH_TO_SPACE_ND" else None
    to_batch = before(conv, ("SPACE_TO_BATCH_ND",)) if conv else None
    return _dilated(to_batch, conv, to_space) if conv and to_batch else None


def _dilated(to_batch: Op, conv: Op, to_space: Op) -> list[Op] | None:
    source, output = _image(to_batch.inputs[0]), _image(to_space.outputs[0])
    (blocks, padding), (same_blocks, crops) = _blocks_and_margins(to_batch), _blocks_and_margins(to_space)
    chained = (_image(to_batch.outputs[0]), _image(to_space.inputs[0])) == (conv.inputs[0].shape, conv.outputs[0].shape)
    if not chained or blocks != same_blocks or to_batch.outputs[0].zero_point != conv.inputs[0].zero_point:
        return None
    axes = []
    for n, old in enumerate(window_axes(conv)):
        if old.stride > 1 or old.is_padded or padding[n] < crops[n]:
            return None
        dilation, before = old.dilation * blocks[n], padding[n] - crops[n]
        axes.append(Axis(source[n + 1], output[n + 1], old.taps, dilation=dilation, before=before))
    y, x = axes
    window = replace(Windowed.of(conv), dilations=(y.dilation, x.dilation), margins=margins_of(y, x))
    first = replace(conv.inputs[0], shape=source, index=None)
    last = replace(conv.outputs[0], shape=output, index=to_space.outputs[0].index)
    layers = to_batch.layers + conv.layers + to_space.layers
    return [
        reshaping(to_batch.inputs[0], first, to_batch.layers),
        replace(conv, inputs=[first, *conv.inputs[1:]], outputs=[last], attributes=window, layers=layers),
        reshaping(last, to_space.outputs[0], to_space.layers),
    ]


def _image(tensor: Tensor) -> Shape:
    """Conv1D treats a sequence as an image of one row."""
    return tensor.shape if len(tensor.shape) != 3 else (tensor.shape[0], 1, *tensor.shape[1:])


def _blocks_and_margins(op: Op) -> tuple[list[int], list[int]]:
    """Return, for the height and the width, the block's size and what is padded or cropped at the start."""
    blocks, margins = op.inputs[1].values.ravel(), op.inputs[2].values[:, 0]
    return np.append(1, blocks)[-2:].tolist(), np.append(0, margins)[-2:].tolist()
