"""Copying a tensor's elements into another order: one loop nest for slices, transposes, padding and the like."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.ops.movement import PADDING
from nnbake.kernels.copy import run_cycles
from nnbake.kernels.kernel import Code, Kernel, Rows, Window, row_count, whole


class Loop(NamedTuple):
    """Each turn reads `stride` further on, or else at the next of `offsets`, where PADDING reads nothing."""

    turns: int
    stride: int = 0
    offsets: np.ndarray | None = None


def gather(source: Tensor, output: Tensor, origins: np.ndarray, padding: Any = 0) -> Kernel:
    """`origins` gives each output element's flat position in `source`, or PADDING."""
    start, loops = _loop_nest(origins)
    run = loops.pop().turns if loops and loops[-1].offsets is None and loops[-1].stride == 1 else 1
    tables = {f"offsets{n}": _narrowed(loop.offsets) for n, loop in enumerate(loops) if loop.offsets is not None}
    pads = bool((origins == PADDING).any())
    constants = tables | ({"padding": np.array([padding], output.dtype)} if pads else {})
    count = row_count(output)
    by_rows = count > 1 and not pads and _keeps_rows(source, origins, loops, count)
    values = {"loops": loops, "run": run, "itemsize": output.itemsize, "size": output.size, "pads": pads}
    code = Code("kernels/gather.c.j2", values | {"row_count": count if by_rows else 0}, constants, {"start": start})
    cycles = output.size / run * (run_cycles(run * output.itemsize) + 3 * bool(tables))
    kernel = whole([source], output, code, cycles, code_bytes=40 + 30 * len(loops))
    return replace(kernel, rows=Rows(count, (Window(count),))) if by_rows else kernel


def _keeps_rows(source: Tensor, origins: np.ndarray, loops: list[Loop], count: int) -> bool:
    """Whether each output row comes from the input row of the same number, so that it can run in bands."""
    if not loops or loops[0].turns % count or loops[0].stride * loops[0].turns != source.size:
        return False
    return row_count(source) == count and origins.reshape(count, -1)[0].max() < source.size // count


def _loop_nest(origins: np.ndarray) -> tuple[int, list[Loop]]:
    """A start and loops whose offsets add up to `origins`. Leading axes are merged until there are such."""
    shape = [length for length in origins.shape if length > 1] or [1]
    while (tables := _offset_tables(origins.reshape(shape))) is None:
        shape[:2] = [shape[0] * shape[1]]
    start, loops = int(origins[origins != PADDING].min(initial=origins.max())), list[Loop]()
    for table in tables:
        steps = set(np.diff(table).tolist())
        if len(steps) > 1 or (table == PADDING).any():
            loops.append(Loop(len(table), offsets=table))
            continue
        start += int(table[0])
        loop = Loop(len(table), steps.pop() if steps else 1)
        if loops and loops[-1].offsets is None and loops[-1].stride == loop.turns * loop.stride:
            loop = Loop(loops.pop().turns * loop.turns, loop.stride)
        loops.append(loop)
    return max(start, 0), loops


def _offset_tables(origins: np.ndarray) -> list[np.ndarray] | None:
    """For each axis, how far each index along it moves the origin, if that does not depend on the other axes."""
    real = np.where(origins == PADDING, np.iinfo(origins.dtype).max, origins)
    first = np.unravel_index(real.argmin(), origins.shape)
    lines = [np.moveaxis(origins, axis, -1)[first[:axis] + first[axis + 1 :]] for axis in range(origins.ndim)]
    tables = [np.where(line == PADDING, PADDING, line - origins[first]) for line in lines]
    grid = np.ix_(*tables)
    padded = sum(offsets == PADDING for offsets in grid)
    return tables if np.array_equal(np.where(padded, PADDING, origins[first] + sum(grid)), origins) else None


def _narrowed(offsets: np.ndarray) -> np.ndarray:
    return offsets.astype(np.int16 if offsets.max() < 1 << 15 else np.int32)
