"""The kernels that only move data."""

import math

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, Window, banded, elementwise, has_parts, row_width, whole
from nnbake.backends.machine import Machine
from nnbake.ir.problems import Copy, Gather, Part, ShiftIn, pitch_of, row_count

_LONGEST_INLINE_COPY = 16  # bytes; copy_run.j2 calls move() for more
_TURN_CYCLES = 4.5
_MOVE_CALL_CYCLES = 30
_MOVE_TAIL_CYCLES = 4  # for each byte after the last whole 16
_WORD_MOVE_CYCLES = 1.0  # for each byte
_BYTE_MOVE_CYCLES = 3.6
_TABLE_CYCLES = 1.5  # to look up a turn's offset
_FILL_CYCLES = 0.6  # for each element of padding


def run_cycles(size: int, machine: Machine) -> float:
    """The cycles for one use of copy_run.j2, and for the loop around it."""
    if size <= _LONGEST_INLINE_COPY:
        return _TURN_CYCLES + size
    return _MOVE_CALL_CYCLES + machine.copy_cycles_per_byte * size + _MOVE_TAIL_CYCLES * (size % 16)


def move_cycles(size: int, aligned: bool) -> float:
    """The cycles for one call of move.c.j2, between addresses that are both multiples of four or not."""
    in_words = size - size % 16 if aligned else 0
    return _MOVE_CALL_CYCLES + _WORD_MOVE_CYCLES * in_words + _BYTE_MOVE_CYCLES * (size - in_words)


def copy(problem: Copy, machine: Machine) -> Kernel:
    source, output = problem.source, problem.output
    if not has_parts(problem):
        code, cycles = Code("copy", scalars={"bytes": output.nbytes}), machine.copy_cycles_per_byte * output.nbytes
        return whole(problem, machine, code, cycles=cycles, code_bytes=30, overwrites=(0,))
    run = next(tensor.run for tensor in (output, source) if isinstance(tensor, Part))
    values = {"run": run, "itemsize": output.itemsize, "pitches": (pitch_of(source, run), pitch_of(output, run))}
    cycles, runs = run_cycles(run * output.itemsize, machine), output.size // run
    if runs % row_count(output):
        code = Code("copy_runs", values | {"banded": False}, scalars={"runs": runs})
        return whole(problem, machine, code, cycles=runs * cycles, code_bytes=60)
    code = Code("copy_runs", values | {"banded": True}, scalars={"runs": runs // row_count(output)})
    return elementwise(problem, machine, code, cycles_each=cycles / run, code_bytes=60)


def shift_in(problem: ShiftIn, machine: Machine) -> Kernel:
    new, window = problem.source, problem.output
    code = Code("shift_in", scalars={"fresh": new.size, "kept": window.size - new.size})
    return whole(problem, machine, code, cycles=run_cycles(window.nbytes, machine), code_bytes=40)


def gather(problem: Gather, machine: Machine) -> Kernel:
    source, output, nest = problem.source, problem.output, problem.loop_nest()
    tables = {
        f"offsets{n}": _narrowed(level.offsets) for n, level in enumerate(nest.levels) if level.offsets is not None
    }
    padded = int((problem.origins < 0).sum())
    constants = tables | ({"padding": np.array([problem.padding], output.dtype)} if padded else {})
    rows = None
    if nest.rows:
        rows = Rows(row_count(output), (Window(row_count(source), 1, nest.rows.stride, nest.rows.before),))
    values = {
        "nest": nest,
        "itemsize": output.itemsize,
        "size": row_width(output) if rows else output.size,
        "source_row": row_width(source),
        "pads_rows": bool(rows and (problem.origins.reshape(rows.count, -1).max(1) < 0).any()),
    }
    code = Code("gather", values, constants, {"start": nest.start})

    turns = math.prod(level.turns for level in nest.levels) * (rows.count if rows else 1)
    cycles = turns * (run_cycles(nest.run * output.itemsize, machine) + (_TABLE_CYCLES if tables else 0))
    cycles, code_bytes = cycles + _FILL_CYCLES * padded, 70 + 30 * len(nest.levels)
    if rows:
        return banded(problem, machine, code, rows, cycles=cycles, code_bytes=code_bytes)
    return whole(problem, machine, code, cycles=cycles, code_bytes=code_bytes)


def _narrowed(offsets: np.ndarray) -> np.ndarray:
    return offsets.astype(np.int16 if offsets.max() < 1 << 15 else np.int32)
