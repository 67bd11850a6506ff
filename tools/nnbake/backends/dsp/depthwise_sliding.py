"""3x3 depthwise convolution straight from the input, with one channel's filter held in registers.

The filter slides along a line. Each column of three pixels is loaded once, and added to the sums of all the outputs
that it belongs to. A line that reaches into the padding above or below has code of its own, for two rows.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from nnbake.backends.dsp.depthwise_columns import TAPS, Column, Line, lines
from nnbake.backends.dsp.rescaling import Rescaling
from nnbake.backends.dsp.thumb import GREATEST_OFFSET, LONGEST_ADVANCE
from nnbake.backends.kernel import Code, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable.rescale_forms import Form, with_bias_from
from nnbake.backends.portable.weights import is_wide
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.problems import Depthwise

_HALFWORD = 1 << 16
_LOOPS_BYTES = 104
_LOOP_BYTES = 16
_BORDER_BYTES = 60
_TOP_BYTES = 12
_BOTTOM_BYTES = 36
_DRIVER_BYTES = 40
_TURN_CYCLES = 5
_LOOP_START_CYCLES = 3
_LINE_CYCLES = 5
_CHANNEL_CYCLES = 24
_BORDER_TEST_CYCLES = 6
_BORDER_CYCLES = 12
_ROUTINE_CYCLES = 45


def sliding_methods(problem: Depthwise, machine: Machine, form: Form) -> list["Sliding"]:
    """The quickest comes first, and then the smallest. Their sums wait on each other too much to issue in pairs."""
    y, x = problem.y, problem.x
    is_3x3 = all((axis.taps, axis.dilation) == (TAPS, 1) for axis in (y, x)) and x.stride <= 2
    is_3x3 &= x.before < TAPS and x.after < TAPS <= x.used + 1  # every output meets some pixel
    is_3x3 &= y.before <= 1 and y.after <= 1 < y.used  # and every line two rows
    in_reach = max(problem.source_pitch, problem.output_pitch * problem.output.itemsize) <= LONGEST_ADVANCE
    in_reach &= 2 * x.length * problem.source_pitch <= GREATEST_OFFSET
    takes_bytes = problem.source.itemsize == 1 and not is_wide(problem.filters) and form.kind in ("scaled", "twice")
    if machine.dual_issue or not (is_3x3 and in_reach and takes_bytes) or min(problem.multiplier, problem.depth) > 1:
        return []
    layer = Slider(problem, machine, form)
    ways = lines(x, layer.stores_late)
    inner = [layer.sweep(line, TAPS) for line in ways]
    borders = [layer.sweep(line, TAPS - 1) for line in ways] if y.is_padded else [None]
    methods = [Sliding(layer, *sweeps) for sweeps in product(inner, borders)]
    fitting = [method for method in methods if method.routine_bytes <= machine.code_cache_bytes]
    if not fitting:
        return []
    quickest, smallest = min(fitting, key=lambda m: m.lines_cycles), min(fitting, key=lambda m: m.routine_bytes)
    return list(dict.fromkeys((quickest, smallest)))


@dataclass(frozen=True)
class Sweep:
    """This is the code for one line of one channel."""

    line: Line
    cycles: int
    code_bytes: int
    bias_instructions: int  # these make the biases of its edges, once for each channel


@dataclass(frozen=True, eq=False)
class Slider:
    """This holds what the methods for one layer have in common."""

    problem: Depthwise
    machine: Machine
    cheapest: Form

    @cached_property
    def _taps(self) -> np.ndarray:
        return self.problem.filters.reshape(self.problem.channels, -1).astype(np.int64)

    @cached_property
    def _zero_point_share(self) -> np.ndarray:
        """Pixels are multiplied as they are, so each bias makes up for this."""
        return self.problem.source.zero_point * self._taps.sum(1)

    @cached_property
    def _form_sharing_bias(self) -> Form | None:
        return with_bias_from(self.cheapest, self._taps[:, 2] * _HALFWORD + self._zero_point_share, _HALFWORD)

    @property
    def shares_bias(self) -> bool:
        """The register whose upper half is the last weight is, as a whole, the bias too. That saves loading one."""
        return self._form_sharing_bias is not None

    @property
    def form(self) -> Form:
        return self._form_sharing_bias or self.cheapest

    @cached_property
    def rescaling(self) -> Rescaling:
        return Rescaling(self.form)

    @cached_property
    def shares_zero_point(self) -> bool:
        """The last weight's register can hold the zero point instead, if results are saturated as halfwords."""
        if self.form.kind != "twice" or self.rescaling.clamps:
            return False
        return bool((self.form.largest * self.form.rescale.scales).max() < 1 << 14)

    @property
    def stores_late(self) -> bool:
        """With a stride, a register is spare. A result can wait there for the next run of loads, to end it for free."""
        return self.problem.x.stride == 2 and self.shares_bias

    @property
    def loads_bias(self) -> bool:
        return self.problem.x.stride == 1 and not self.shares_bias

    @property
    def row_pitch(self) -> int:
        return self.problem.x.length * self.problem.source_pitch

    @property
    def channel_bytes(self) -> int:
        return 20 if self.shares_bias else 24

    def sweep(self, line: Line, rows: int) -> Sweep:
        multiplies = ceil_div(rows, 2)  # for each tap
        finish = self.rescaling.instructions + (self.form.kind == "twice" and not self.shares_zero_point) + 1
        loads_bias = self.loads_bias and rows == TAPS

        def instructions(column: Column) -> int:
            biases = sum(each.starts and (loads_bias or bool(each.missing)) for each in column.products)
            return rows + 1 + biases + sum(multiplies + finish * each.completes for each in column.products)

        def cycles(columns: tuple[Column, ...]) -> int:
            """A run of loads takes a cycle more than its length, in which a store that follows it can hide."""
            return sum(instructions(column) + 1 - column.stores for column in columns)

        loop = line.turns * (cycles(line.body) + _TURN_CYCLES) + _LOOP_START_CYCLES if line.turns else 0
        biases = sum(multiplies * len(missing) + 1 for missing in line.edges)
        size = 4 * (sum(map(instructions, line.written)) + biases) + _LOOP_BYTES * bool(line.turns)
        return Sweep(line, cycles(line.head + line.tail) + loop + _LINE_CYCLES, size, biases)

    def stream(self) -> np.ndarray:
        """Each channel gets its bias unless that is shared, three words of weights and its rescaling words.

        SXTB16 takes the first two apart into the lower two rows of each column, and the top row's first two taps.
        The third has the last tap in its upper half.
        """
        taps, form = self._taps, self.form
        bias = form.bias - self._zero_point_share
        pairs = np.ascontiguousarray(taps[:, [3, 4, 6, 7, 5, 0, 8, 1]], np.int8).view(np.int32)
        last = taps[:, 2] * _HALFWORD + form.rescale.zero_point % _HALFWORD
        columns = [pairs, bias] if self.shares_bias else [bias, pairs, last]
        return np.column_stack([*columns, form.words]).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Sliding:
    layer: Slider
    inner: Sweep
    border: Sweep | None  # for the lines that reach into the padding

    @property
    def routine_bytes(self) -> int:
        y, size = self.layer.problem.y, _LOOPS_BYTES + self.inner.code_bytes
        if self.border:
            size += self.border.code_bytes + _BORDER_BYTES + _TOP_BYTES * y.before + _BOTTOM_BYTES * y.after
        return size

    @property
    def lines_cycles(self) -> int:
        """All the lines of one channel take so many."""
        y = self.layer.problem.y
        border = self.border.cycles + self.border.bias_instructions + _BORDER_CYCLES if self.border else 0
        return (y.outputs - y.before - y.after) * self.inner.cycles + (y.before + y.after) * border

    def variant(self, band: int) -> Variant:
        layer, problem, machine = self.layer, self.layer.problem, self.layer.machine
        code_bytes = self.routine_bytes + _DRIVER_BYTES
        setup = _CHANNEL_CYCLES + self.inner.bias_instructions + _BORDER_TEST_CYCLES * bool(self.border)
        call = machine.call(code_bytes) + _ROUTINE_CYCLES
        call += problem.channels * (setup + (1 / 4 + machine.flash_cycles_per_byte) * layer.channel_bytes)
        cycles = ceil_div(problem.y.outputs, band) * call + problem.channels * self.lines_cycles
        return Variant(self._code, problem.batches * cycles, problem.channels * layer.channel_bytes + code_bytes)

    def _code(self) -> Code:
        return Code("depthwise_lines", {"method": self}, {"stream": self.layer.stream()})
