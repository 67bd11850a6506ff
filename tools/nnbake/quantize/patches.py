"""Samples of what each tensor of weights is multiplied with: a dense layer's rows, or a convolution's windows."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.ir.ops.lstm import LSTM, RECURRENT_WEIGHTS, WEIGHTS
from nnbake.ir.ops.windows import window_axes
from nnbake.quantize.lstm import has_integer_form
from nnbake.quantize.rules import FLOAT

PADDING = -1

_PATCHES = 1000  # for each tensor of weights, from all the samples together
_AFFORDABLE_VALUES = 1 << 18  # Wide layers get fewer patches, but at least one from each sample.
_MOST_USES = 16  # of weights that unrolled steps share
_MOST_VALUES = 1 << 22  # A layer so wide that its patches would take more gets none.


class Patches(NamedTuple):
    """Each row of `elements` lists the flat positions of one patch in the tensor, in the order of the weights."""

    weights: tuple[Tensor, ...]  # An LSTM's gates all read the same.
    tensor: Tensor
    elements: np.ndarray


def chosen_patches(graph: Graph, samples: int) -> list[Patches]:
    """The same places are taken from each sample. They are a seeded draw."""
    uses = defaultdict(list)
    for op in graph.ops:
        for weights, tensor in _products(op):
            if all(each.constant and each.dtype == FLOAT and each.size for each in weights) and tensor.size:
                uses[weights].append((op, tensor))
    rng, found = np.random.default_rng(0), []
    for weights, all_uses in uses.items():
        taken = all_uses[:: ceil_div(len(all_uses), _MOST_USES)]
        width = weights[0].size // weights[0].shape[0]
        count = ceil_div(min(_PATCHES, ceil_div(_AFFORDABLE_VALUES, width)), samples * len(taken))
        patches = [Patches(weights, tensor, _elements(op, weights[0], tensor, count, rng)) for op, tensor in taken]
        widths = {each.elements.shape[1] for each in patches}
        if len(widths) == 1 and samples * sum(each.elements.size for each in patches) <= _MOST_VALUES:
            found += patches
    return found


def _products(op: Op) -> Iterator[tuple[tuple[Tensor, ...], Tensor]]:
    if op.kind in (*CONVOLUTIONS, "FULLY_CONNECTED"):
        yield (op.inputs[1],), op.inputs[0]
    elif op.kind == LSTM and has_integer_form(op):
        yield tuple(op.inputs[WEIGHTS]), op.inputs[0]
        yield tuple(op.inputs[RECURRENT_WEIGHTS]), op.outputs[0]


def _elements(op: Op, weights: Tensor, tensor: Tensor, count: int, rng: np.random.Generator) -> np.ndarray:
    if op.kind not in CONVOLUTIONS:
        depth = weights.shape[-1]
        return rng.permutation(tensor.size // depth)[:count, None] * depth + np.arange(depth)
    (y, x), (_, height, width, depth) = window_axes(op), tensor.shape
    places = np.divmod(rng.permutation(y.outputs * x.outputs)[:count], x.outputs)
    rows, columns = (
        place[:, None] * axis.stride - axis.before + np.arange(axis.taps) * axis.dilation
        for place, axis in zip(places, (y, x), strict=True)
    )
    rows, columns = rows[:, :, None, None], columns[:, None, :, None]
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return np.where(is_inside, (rows * width + columns) * depth + np.arange(depth), PADDING).reshape(len(rows), -1)
