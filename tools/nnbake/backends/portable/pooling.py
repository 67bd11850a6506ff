"""Max and average pooling over any window."""

from typing import NamedTuple

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Rows, banded, has_parts
from nnbake.backends.machine import Machine
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import Limits, Pooling, Sliding

_CODE_BYTES = 300
_WINDOW_ROW_CYCLES = 6
_PIXEL_CYCLES = 20
_DIVISION_CYCLES = 18

_MOST_CHANNELS = 4
_LARGEST_UNROLLED_WINDOW = 9  # as in pool_channels.c.j2
_SUM_CYCLES = 2.3  # for one channel of one tap
_MAXIMUM_CYCLES = 4
_TURN_CYCLES = 5
_GROUP_CYCLES = 10
_STEP_CYCLES = 8  # for each pixel
_EXTENT_CYCLES = 40  # for each pixel instead, where part of its window may be padding
_CONSTANT_DIVISION_CYCLES = 13


class Reducer(NamedTuple):
    """A back end may have a routine that reduces several channels of one window at once."""

    template: str | None
    channels: int
    tap_cycles: float
    call_cycles: float
    sum_type: str = "i16"


ONE_CHANNEL = Reducer(None, channels=1, tap_cycles=5.5, call_cycles=0)


def pooling(problem: Pooling, machine: Machine, reducer: Reducer = ONE_CHANNEL) -> Kernel:
    y, x = problem.y, problem.x
    window = y.taps * (x.taps * reducer.tap_cycles + _WINDOW_ROW_CYCLES) + reducer.call_cycles
    if problem.average:
        window += _DIVISION_CYCLES * reducer.channels
    code = Code("pooling", {"pool": problem, "reducer": reducer, "limits": clamp_of(problem)})
    return pooling_kernel(problem, machine, code, ceil_div(problem.depth, reducer.channels) * window + _PIXEL_CYCLES)


def in_fours(problem: Pooling, machine: Machine) -> Kernel:
    """Up to four channels share each turn of the loops, and the smallest windows have no loops."""
    channels, taps = min(problem.depth, _MOST_CHANNELS), problem.y.taps * problem.x.taps
    has_loops = not is_unpadded(problem) or taps > _LARGEST_UNROLLED_WINDOW
    if has_loops and channels == 1:
        return pooling(problem, machine)
    reducer = Reducer("pool_channels", channels, tap_cycles=0, call_cycles=0, sum_type="int32_t")
    window = channels * taps * (_SUM_CYCLES if problem.average else _MAXIMUM_CYCLES) + _GROUP_CYCLES
    if has_loops:
        window += taps * _TURN_CYCLES + problem.y.taps * _WINDOW_ROW_CYCLES
    elif not problem.average:
        window -= channels * (_MAXIMUM_CYCLES - _SUM_CYCLES)
    if problem.average:
        window += channels * (_CONSTANT_DIVISION_CYCLES if is_unpadded(problem) else _DIVISION_CYCLES)
    pixel = ceil_div(problem.depth, channels) * window + (_STEP_CYCLES if is_unpadded(problem) else _EXTENT_CYCLES)
    code = Code("pooling", {"pool": problem, "reducer": reducer, "limits": clamp_of(problem)})
    return pooling_kernel(problem, machine, code, pixel)


def clamp_of(problem: Pooling) -> Limits | None:
    """The limits need applying only if they are narrower than the type."""
    bounds = np.iinfo(problem.source.dtype)
    return None if problem.limits == (bounds.min, bounds.max) else problem.limits


def is_unpadded(problem: Sliding) -> bool:
    return not (problem.y.is_padded or problem.x.is_padded)


def pooling_kernel(problem: Sliding, machine: Machine, code: Code, pixel_cycles: float) -> Kernel:
    # A last group of channels that steps back would read again what has been overwritten.
    in_place = is_unpadded(problem) and problem.depth * problem.source.itemsize % 16 == 0 and not has_parts(problem)
    rows, cycles = Rows.sliding(problem.y, problem.batches), problem.output.size // problem.depth * pixel_cycles
    overwrites = (0,) if in_place else ()
    return banded(problem, machine, code, rows, cycles=cycles, code_bytes=_CODE_BYTES, overwrites=overwrites)
