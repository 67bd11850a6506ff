"""Describing a rearrangement of elements as nested loops, so that one kernel serves slices, transposes and padding."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnbake.ir.ops.movement import PADDING


class Level(NamedTuple):
    """Each turn of this loop reads `stride` further on, or else at the next of `offsets`, which may be PADDING."""

    turns: int
    stride: int = 0
    offsets: np.ndarray | None = None


class RowMap(NamedTuple):
    """Output row r comes from input row r * stride - before, and is padding where the input has no such row."""

    stride: int
    before: int


@dataclass(frozen=True)
class LoopNest:
    """The innermost turn writes `before` elements of padding, `run` neighbouring inputs, and `after` of padding."""

    rows: RowMap | None  # if set, the rest describes one row, which lets the copy run a band of rows at a time
    start: int
    levels: list[Level]  # outermost first
    run: int
    before: int = 0
    after: int = 0

    @staticmethod
    def of(origins: np.ndarray, output_rows: int, source_rows: int, source_size: int) -> LoopNest:
        shape = [length for length in origins.shape if length > 1] or [1]
        origins = origins.reshape(shape)
        if len(origins) == output_rows > 1 and (by_rows := _row_map(origins, source_rows, source_size)):
            return _nest(*by_rows)
        return _nest(None, origins)

    @property
    def table_entries(self) -> int:
        return sum(len(level.offsets) for level in self.levels if level.offsets is not None)


def _row_map(origins: np.ndarray, source_rows: int, source_size: int) -> tuple[RowMap, np.ndarray] | None:
    """The map of rows and the origins within a row, if each output row is cut from one input row in the same way."""
    source_row_size = source_size // source_rows
    largest = origins.reshape(len(origins), -1).max(1)
    real = np.flatnonzero(largest != PADDING)
    if len(real) < 2:
        return None
    first, second = (int(largest[row]) // source_row_size for row in real[:2])
    rows = RowMap(second - first, int(real[0]) * (second - first) - first)
    padded = origins[real[0]] == PADDING
    pattern = np.where(padded, PADDING, origins[real[0]] % source_row_size)
    row = (np.arange(len(origins)) * rows.stride - rows.before).reshape(-1, *[1] * pattern.ndim)
    expected = np.where(padded | (row < 0) | (row >= source_rows), PADDING, row * source_row_size + pattern)
    return (rows, np.atleast_1d(pattern)) if rows.stride > 0 and np.array_equal(origins, expected) else None


def _nest(rows: RowMap | None, origins: np.ndarray) -> LoopNest:
    start, levels = _levels(origins)
    run = levels.pop().turns if levels and levels[-1].offsets is None and levels[-1].stride == 1 else 1
    if levels and (offsets := levels[-1].offsets) is not None:
        real = np.flatnonzero(offsets != PADDING)
        if len(real) and np.array_equal(offsets[real[0] : real[-1] + 1], run * np.arange(len(real))):
            # Padding at the two ends of a line leaves one long run between them.
            before, after = int(real[0]), len(offsets) - 1 - int(real[-1])
            return LoopNest(rows, start, levels[:-1], run * len(real), run * before, run * after)
    return LoopNest(rows, start, levels, run)


def _levels(origins: np.ndarray) -> tuple[int, list[Level]]:
    """A start and loops whose offsets add up to `origins`. Leading axes are merged until there are such."""
    while (tables := _offset_tables(origins)) is None:
        origins = origins.reshape(-1, *origins.shape[2:])
    start, levels = int(origins[origins != PADDING].min(initial=origins.max())), list[Level]()
    for table in tables:
        steps = set(np.diff(table).tolist())
        if len(steps) > 1 or (table == PADDING).any():
            levels.append(Level(len(table), offsets=table))
            continue
        start += int(table[0])
        level = Level(len(table), steps.pop() if steps else 1)
        if levels and levels[-1].offsets is None and levels[-1].stride == level.turns * level.stride:
            level = Level(levels.pop().turns * level.turns, level.stride)
        levels.append(level)
    return max(start, 0), levels


def _offset_tables(origins: np.ndarray) -> list[np.ndarray] | None:
    """For each axis, how far each index along it moves the origin, if that does not depend on the other axes."""
    real = np.where(origins == PADDING, np.iinfo(origins.dtype).max, origins)
    first = np.unravel_index(real.argmin(), origins.shape)
    lines = [np.moveaxis(origins, axis, -1)[first[:axis] + first[axis + 1 :]] for axis in range(origins.ndim)]
    tables = [np.where(line == PADDING, PADDING, line - origins[first]) for line in lines]
    grid = np.ix_(*tables)
    padded = sum(offsets == PADDING for offsets in grid)
    return tables if np.array_equal(np.where(padded, PADDING, origins[first] + sum(grid)), origins) else None
