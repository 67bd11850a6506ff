"""3x3 depthwise convolution straight from the input, with one channel's filter held in registers.

The filter slides along a line. Each column of three pixels is loaded once, and added to the sums of all the outputs
that it belongs to. Only a line that reaches into the padding above or below is copied first.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.dsp.thumb import GREATEST_OFFSET, LONGEST_ADVANCE
from nnbake.backends.kernel import Code, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form
from nnbake.backends.portable.weights import is_wide
from nnbake.ir.arithmetic import ceil_div, round_up
from nnbake.ir.problems import Depthwise
from nnbake.ir.sliding import Axis

_TAPS = 3
_CHANNEL_BYTES = 24  # of the stream
_MOST_PERIODS = 5  # in one turn of the loop along a line
_LOOPS_BYTES = 130
_DRIVER_BYTES = 40
_EDGE_DRIVER_BYTES = 200
_TURN_CYCLES = 5
_LOOP_START_CYCLES = 1
_LINE_CYCLES = 7
_CHANNEL_CYCLES = 26
_ROUTINE_CYCLES = 45
_EDGE_CYCLES = 110
_FILL_CYCLES_PER_BYTE = 0.45
_EDGE_BIAS_INSTRUCTIONS = 4

Missing = tuple[int, ...]


class Column(NamedTuple):
    """Outputs are named by the sum that they use, as the few sums go round in turn."""

    stored: tuple[int, ...]  # the output that the column before completed, if any
    started: tuple[tuple[int, Missing], ...]  # each with the taps that meet padding, for which its bias makes up
    taps: tuple[tuple[int, int], ...]  # each with the sum that it is added to, the last tap first
    completed: tuple[int, ...]


def _columns(x: Axis) -> list[Column]:
    sums, columns = ceil_div(_TAPS, x.stride), list[Column]()
    for position in range(x.used):
        started, taps, completed = [], [], []
        for tap in reversed(range(_TAPS)):
            output, between = divmod(x.before + position - tap, x.stride)
            if between or not 0 <= output < x.outputs:
                continue
            missing = tuple(other for other in range(_TAPS) if not 0 <= position + other - tap < x.used)
            taps.append((tap, output % sums))
            if tap == 0 or position == 0:
                started.append((output % sums, missing))
            if tap == _TAPS - 1 or position == x.used - 1:
                completed.append(output % sums)
        stored = columns[-1].completed if columns else ()
        columns.append(Column(stored, tuple(started), tuple(taps), tuple(completed)))
    return columns


class Line(NamedTuple):
    head: list[Column]
    body: list[Column]
    turns: int
    tail: list[Column]


def _line(columns: list[Column], body_length: int) -> Line:
    """The loop starts at the first column that stores an output, from where the columns repeat."""
    body = columns[_TAPS : _TAPS + body_length]
    turns = 1
    while body and columns[_TAPS + turns * body_length :][:body_length] == body:
        turns += 1
    if turns == 1:
        return Line(columns, [], 0, [])
    return Line(columns[:_TAPS], body, turns, columns[_TAPS + turns * body_length :])


def sliding_methods(problem: Depthwise, machine: Machine, form: Form) -> list["Sliding"]:
    """The quickest comes first, and then the smallest. Their sums wait on each other too much to issue in pairs."""
    y, x = problem.y, problem.x
    is_3x3 = all((axis.taps, axis.dilation) == (_TAPS, 1) for axis in (y, x)) and x.stride <= 2
    is_3x3 &= x.before < _TAPS and x.width - x.before - x.used < _TAPS <= x.used + 1  # every output meets some pixel
    in_reach = max(problem.source_pitch, problem.output_pitch * problem.output.itemsize) <= LONGEST_ADVANCE
    in_reach &= 2 * x.length * problem.source_pitch <= GREATEST_OFFSET
    takes_bytes = problem.source.itemsize == 1 and not is_wide(problem.filters) and form.kind in ("scaled", "twice")
    if machine.dual_issue or not (is_3x3 and in_reach and takes_bytes) or min(problem.multiplier, problem.depth) > 1:
        return []
    columns, period = _columns(x), ceil_div(_TAPS, x.stride) * x.stride
    methods = [Sliding(problem, machine, form, _line(columns, n * period)) for n in range(_MOST_PERIODS + 1)]
    fitting = [method for method in methods if method.routine_bytes <= machine.code_cache_bytes]
    if not fitting:
        return []
    quickest, smallest = min(fitting, key=lambda m: m.line_cycles), min(fitting, key=lambda m: m.routine_bytes)
    return list(dict.fromkeys((quickest, smallest)))


@dataclass(frozen=True, eq=False)
class Sliding:
    problem: Depthwise
    machine: Machine
    form: Form
    line: Line

    @cached_property
    def rescaling(self) -> Rescaling:
        return Rescaling(self.form)

    @cached_property
    def shares_zero_point(self) -> bool:
        """The last weight's register can hold the zero point too, if results are saturated as halfwords."""
        if self.form.kind != "twice" or self.rescaling.clamps:
            return False
        return bool((self.form.largest * self.form.rescale.scales).max() < 1 << 14)

    @property
    def row_pitch(self) -> int:
        return self.problem.x.length * self.problem.source_pitch

    @cached_property
    def edges(self) -> list[Missing]:
        """Each of these has a bias of its own."""
        return sorted(
            {missing for column in self.line.head + self.line.tail for _, missing in column.started if missing}
        )

    def _instructions(self, column: Column) -> int:
        finish = self.rescaling.instructions + (self.form.kind == "twice" and not self.shares_zero_point)
        return (
            _TAPS + 1 + len(column.stored) + len(column.started) + 2 * len(column.taps) + finish * len(column.completed)
        )

    def _cycles(self, column: Column) -> int:
        """Each run of loads takes a cycle more than its length, in which a store that follows it can hide."""
        runs = 2 if self.problem.x.stride == 1 else 1
        return self._instructions(column) + runs - len(column.stored)

    @cached_property
    def routine_bytes(self) -> int:
        columns = sum(map(self._instructions, self.line.head + self.line.body + self.line.tail))
        return _LOOPS_BYTES + 4 * (columns + _EDGE_BIAS_INSTRUCTIONS * len(self.edges))

    @cached_property
    def line_cycles(self) -> int:
        head, body, turns, tail = self.line
        loop = turns * (sum(map(self._cycles, body)) + _TURN_CYCLES) + _LOOP_START_CYCLES if turns else 0
        return sum(map(self._cycles, head + tail)) + loop + _LINE_CYCLES

    def variant(self, band: int) -> Variant:
        problem, machine, y = self.problem, self.machine, self.problem.y
        code_bytes = self.routine_bytes + (_EDGE_DRIVER_BYTES if y.is_padded else _DRIVER_BYTES)
        lines = range(y.outputs)
        is_inner = [y.before <= line * y.stride <= y.before + y.length - _TAPS for line in lines]
        edges = is_inner.count(False)
        runs = edges + len({line // band for line in lines if is_inner[line]})
        setup = (
            _CHANNEL_CYCLES + _EDGE_BIAS_INSTRUCTIONS * len(self.edges) + machine.flash_cycles_per_byte * _CHANNEL_BYTES
        )
        cycles = runs * (_ROUTINE_CYCLES + problem.channels * setup) + y.outputs * problem.channels * self.line_cycles
        cycles += edges * (_EDGE_CYCLES + (2 * machine.copy_cycles_per_byte + _FILL_CYCLES_PER_BYTE) * self.row_pitch)
        cycles += ceil_div(y.outputs, band) * machine.call(code_bytes)
        scratch = round_up(_TAPS * self.row_pitch, 4) if y.is_padded else 0
        return Variant(self._code, problem.batches * cycles, problem.channels * _CHANNEL_BYTES + code_bytes, scratch)

    def _code(self) -> Code:
        """Each channel gets its bias, three words of weights and its rescaling words.

        SXTB16 takes the first two apart into the lower two rows of each column, and the top row's first two taps.
        The third holds the zero point below the last tap.
        """
        problem, form = self.problem, self.form
        taps = problem.filters.reshape(problem.channels, -1).astype(np.int64)
        bias = form.bias - problem.source.zero_point * taps.sum(1)
        pairs = np.ascontiguousarray(taps[:, [3, 4, 6, 7, 5, 0, 8, 1]], np.int8).view(np.int32)
        last = taps[:, 2] << 16 | form.rescale.zero_point & 0xFFFF
        stream = np.column_stack([bias, pairs, last, form.words]).astype(np.int32)
        return Code("depthwise_lines", {"layer": self}, {"stream": stream})
