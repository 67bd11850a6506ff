"""Leaving out the last rows and columns of an image where no window reads them, as after pooling an odd size."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Graph, Op
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.ir.ops.pooling import POOLS
from nnbake.ir.ops.windows import Windowed, margins_of, window_axes
from nnbake.ir.sliding import Axis


def crop_unread_edges(graph: Graph) -> None:
    """The last layers go first, as a smaller output leaves more of the layer before it unread."""
    consumers = graph.consumers()
    for op in filter(_slides, reversed(graph.ops)):
        image, readers = op.outputs[0], consumers[op.outputs[0]]
        if image in graph.outputs or not all(_slides(reader) and image not in reader.inputs[1:] for reader in readers):
            continue
        windows = [window_axes(reader) for reader in readers]
        rows, columns = (max(1, *(axis.used for axis in axes)) for axes in zip(*windows, strict=True))
        if (rows, columns) == image.shape[1:3]:
            continue
        y, x = window_axes(op)
        _set_margins(op, replace(y, outputs=rows), replace(x, outputs=columns))
        for reader, (y, x) in zip(readers, windows, strict=True):
            _set_margins(reader, replace(y, length=rows), replace(x, length=columns))
        elements = np.arange(image.size, dtype=np.int32) if image.elements is None else image.elements
        kept = elements.reshape(image.shape)[:, :rows, :columns]
        image.shape, image.elements = kept.shape, kept.ravel()


def _slides(op: Op) -> bool:
    return op.kind in CONVOLUTIONS or op.kind in POOLS


def _set_margins(op: Op, y: Axis, x: Axis) -> None:
    op.attributes = replace(Windowed.of(op), margins=margins_of(y, x))
