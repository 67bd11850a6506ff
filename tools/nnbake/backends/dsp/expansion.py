"""An expansion's table of pixels, read and pooled a word at a time."""

from nnbake.backends.dsp.thumb import GREATEST_OFFSET
from nnbake.backends.kernel import Kernel
from nnbake.backends.machine import Machine
from nnbake.backends.portable import expansion as in_c
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import Expansion

_TAP_CYCLES = 5
_PIXEL_CYCLES = 6
_WORD_CYCLES = 4.5
_POOLED_WORD_CYCLES = 10.5


def expansion(problem: Expansion, machine: Machine) -> Kernel:
    return in_c.expansion(problem, machine, table_cycles)


def table_cycles(problem: Expansion) -> float | None:
    if problem.channels < 4 or problem.y.taps * problem.x.length > GREATEST_OFFSET:
        return None
    taps = problem.y.taps * problem.x.taps
    word = _POOLED_WORD_CYCLES if taps > 1 else _WORD_CYCLES
    return _TAP_CYCLES * taps + _PIXEL_CYCLES + ceil_div(problem.channels, 4) * word
