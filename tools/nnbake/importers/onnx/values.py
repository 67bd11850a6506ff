"""What an ONNX value is while a model is imported: a constant, or a view of a tensor of the new graph.

ONNX puts channels first and TFLite puts them last, and exporters add many transposes and reshapes of their own. None
of that moves data here. A view records in what order to read a tensor, as NumPy's strides do, and Transpose and
Reshape only change the record. An operator then takes its input in the order in which it is stored, if it can. Only
one that needs another order causes a TRANSPOSE.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nnbake.ir import Quantization, Shape, Tensor
from nnbake.ir.ops.operator import require

# For each axis of a tensor, the ONNX axis that it holds, or None for an extra one of length 1.
# An image in channels-last order has the layout (0, 2, 3, 1).
Layout = tuple[int | None, ...]


class Run(NamedTuple):
    """One of the nested loops that visit a tensor's elements in ONNX's order."""

    length: int
    stride: int


@dataclass(frozen=True, eq=False)
class Constant:
    array: np.ndarray
    grid: Quantization | None = None  # the file stores these floats as integers with these scales

    def __post_init__(self) -> None:
        """Computed floats are all float32, and ONNX's evaluator wants the constants that they meet to agree."""
        array = np.asarray(self.array)
        object.__setattr__(self, "array", array.astype(np.float32) if array.dtype == np.float16 else array)

    @property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def dtype(self) -> str:
        return self.array.dtype.name

    def reshaped(self, shape: Sequence[int]) -> Constant:
        return replace(self, array=self.array.reshape(shape))

    def transposed(self, order: Sequence[int]) -> Constant:
        return replace(self, array=self.array.transpose(order))


@dataclass(frozen=True)
class View:
    tensor: Tensor
    shape: Shape  # as ONNX has it
    runs: tuple[Run, ...]  # the outermost first; a single run means that the tensor is already in ONNX's order
    known_layout: Layout | None = None  # it settles where axes of length 1 lie, which the runs leave open

    @staticmethod
    def of(tensor: Tensor, layout: Layout | None = None) -> View:
        """Return the view of a tensor that has this layout, or else ONNX's own."""
        layout = tuple(range(len(tensor.shape))) if layout is None else layout
        places = [layout.index(axis) for axis in range(len(layout) - layout.count(None))]
        runs = [Run(tensor.shape[place], math.prod(tensor.shape[place + 1 :])) for place in places]
        return View(tensor, tuple(run.length for run in runs), _merged(runs), layout)

    @property
    def dtype(self) -> str:
        return self.tensor.dtype

    def reshaped(self, shape: Sequence[int]) -> View:
        fits = math.prod(shape) == self.tensor.size and min(shape, default=1) > 0
        require(fits, f"{list(self.shape)} cannot be reshaped to {list(shape)}")
        return self if tuple(shape) == self.shape else View(self.tensor, tuple(shape), self.runs)

    def transposed(self, order: Sequence[int]) -> View:
        """The view must have `runs_by_axis`."""
        by_axis = self.runs_by_axis()
        assert by_axis is not None
        require(sorted(order) == list(range(len(self.shape))), f"{list(order)} is no order of its input's axes")
        layout = self.known_layout and tuple(axis if axis is None else order.index(axis) for axis in self.known_layout)
        runs = _merged(run for axis in order for run in by_axis[axis])
        return View(self.tensor, tuple(self.shape[axis] for axis in order), runs, layout)

    def runs_by_axis(self) -> list[list[Run]] | None:
        """Return the runs that make up each axis, or None if a reshape has cut across them."""
        pending, by_axis = list(self.runs), list[list[Run]]()
        for remaining in self.shape:
            by_axis.append([])
            while remaining > 1:
                run = pending.pop(0)
                if run.length > remaining and run.length % remaining == 0:
                    inner = run.length // remaining
                    pending.insert(0, Run(inner, run.stride))
                    run = Run(remaining, run.stride * inner)
                if remaining % run.length:
                    return None
                by_axis[-1].append(run)
                remaining //= run.length
        return by_axis

    def factors(self) -> list[Shape]:
        """Return the lengths of the axes that each axis was merged from, as a flattened image's channels and pixels."""
        by_axis = self.runs_by_axis()
        if by_axis is None:
            return [(length,) for length in self.shape]
        return [tuple(run.length for run in runs) or (1,) for runs in by_axis]

    def layout(self) -> Layout:
        """Return the layout that is nearest to how the tensor is stored."""
        if self.known_layout:
            return self.known_layout
        by_axis = self.runs_by_axis()
        if by_axis is None:
            return tuple(range(len(self.shape)))
        long = sorted((axis for axis, runs in enumerate(by_axis) if runs), key=lambda axis: -by_axis[axis][-1].stride)
        short = [axis for axis, runs in enumerate(by_axis) if not runs]
        stored = self.tensor.shape
        same_lengths = [length for length in stored if length > 1] == [self.shape[axis] for axis in long]
        pattern = stored if same_lengths and len(stored) >= len(self.shape) else self.shape
        long_axes, short_axes = iter(long), iter(short)
        return tuple(next(long_axes if length > 1 else short_axes, None) for length in pattern) or (None,)


Value = Constant | View


def unfolded(value: Value, factors: Sequence[Shape]) -> Value:
    """Give each factor an axis of its own. An axis of length 1, which broadcasts, becomes as many of length 1."""
    pairs = zip(value.shape, factors, strict=True)
    return value.reshaped([part if length > 1 else 1 for length, parts in pairs for part in parts])


def with_rank(value: Value, rank: int) -> Value:
    """Add leading axes of length 1, as broadcasting does."""
    return value.reshaped((1,) * (rank - len(value.shape)) + value.shape)


def image_layout(rank: int) -> Layout:
    """Return TFLite's layout for an image, or for a signal as an image of one row."""
    require(rank in (3, 4), f"it works in {rank - 2} dimensions, and only 1 and 2 are supported")
    return (0, 2, 3, 1) if rank == 4 else (0, None, 2, 1)


def _merged(runs: Iterable[Run]) -> tuple[Run, ...]:
    merged: list[Run] = []
    for run in runs:
        if merged and merged[-1].stride == run.length * run.stride:
            merged[-1] = Run(merged[-1].length * run.length, run.stride)
        elif run.length > 1:
            merged.append(run)
    return tuple(merged)
