"""Max and average pooling, several channels to a word."""

from nnbake.backends.dsp.thumb import GREATEST_OFFSET
from nnbake.backends.kernel import Code, Kernel
from nnbake.backends.machine import Machine
from nnbake.backends.portable import pooling as in_c
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import Pooling

_LARGEST_SUMMED_WINDOW = {"int8": 256, "uint8": 128, "int16": 0}  # values that a 16-bit lane can total
_LARGEST_UNROLLED_WINDOW = 9
_LONGEST_BODY = 16  # loads; the four divisions of an average count as four more

_TAP_CYCLES = 3  # for one word
_DIVIDE_WORD_CYCLES = 13
_TURN_CYCLES = 5
_WINDOW_CALL_CYCLES = 30
_STORE_WORD_CYCLES = 2


def pooling(problem: Pooling, machine: Machine) -> Kernel:
    y, x, itemsize = problem.y, problem.x, problem.source.itemsize
    taps, pixel_bytes = y.taps * x.taps, problem.depth * itemsize
    sums_fit = not problem.average or taps <= _LARGEST_SUMMED_WINDOW[problem.source.dtype]
    if not sums_fit or pixel_bytes < 4:
        return in_c.pooling(problem, machine)
    is_near = y.taps * x.length * problem.source_pitch * itemsize <= GREATEST_OFFSET
    if in_c.is_unpadded(problem) and not in_c.clamp_of(problem) and is_near and 1 < taps <= _LARGEST_UNROLLED_WINDOW:
        return _unrolled(problem, machine, taps, pixel_bytes)
    words = min(pixel_bytes // 4, 2 if problem.average else 4)
    reducer = in_c.Reducer(
        "pool_window",
        channels=4 * words // itemsize,
        tap_cycles=_TAP_CYCLES * words + _TURN_CYCLES,
        call_cycles=_WINDOW_CALL_CYCLES + _STORE_WORD_CYCLES * words,
    )
    return in_c.pooling(problem, machine, reducer)


def _unrolled(problem: Pooling, machine: Machine, taps: int, pixel_bytes: int) -> Kernel:
    words, word_length = pixel_bytes // 4, taps + 4 if problem.average else taps
    body = max(n for n in (1, 2, 3, 4) if words % n == 0 and n * word_length <= _LONGEST_BODY)
    word_cycles = _TAP_CYCLES * taps + (_DIVIDE_WORD_CYCLES if problem.average else 0)
    turns = words // body if words > body else 0
    cycles = ceil_div(pixel_bytes, 4) * word_cycles + (turns + 1) * _TURN_CYCLES
    return in_c.pooling_kernel(problem, machine, Code("pool_unrolled", {"pool": problem, "body": body}), cycles)
