"""Rolling the calls of a run up into a switch with a case for each function, and a table that drives it.

An argument that is the same in every call of a function stays out of the table, and so does the fixed stride by
which one advances from turn to turn of a loop.
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from nnbake.compiler.codegen.calls import FunctionCall
from nnbake.compiler.codegen.loops import Strides, find_loops

_ENTRY = 1 << 16
_CASE_BYTES = 6
_ARGUMENT_BYTES = 3.5
_ENTRY_POINTS_BYTES = 100


@dataclass(frozen=True)
class Case:
    function: str
    arguments: list[str]  # C expressions over the table's cursor `p`, and `turn`
    length: int  # entries that one call takes
    purposes: list[str]  # of its calls, each once
    takes_row: bool


class Position(NamedTuple):
    entry: int
    loop: int
    turn: int


@dataclass(frozen=True)
class Program:
    cases: list[Case]
    purposes: list[str]  # of each call
    rows: list[list[int]]  # for each call, its case and then its changing arguments
    loops: list[tuple[int, int]]  # for each, the entry of the table at which it ends, and its turns

    @property
    def flash(self) -> int:
        """This counts the table, and estimates the entry points' code."""
        switch = sum(_CASE_BYTES + _ARGUMENT_BYTES * len(case.arguments) for case in self.cases)
        return 2 * sum(map(len, self.rows)) + round(switch) + _ENTRY_POINTS_BYTES

    def position(self, call: int) -> Position:
        """Return where the table has a call, given its number among all those that a run makes."""
        entries, first = [0, *accumulate(map(len, self.rows))], 0
        for loop, (end, turns) in enumerate(self.loops):
            length = bisect_left(entries, end) - first
            if call < length * turns:
                return Position(entries[first + call % length], loop, call // length)
            call, first = call - length * turns, first + length
        raise IndexError(call)


def roll(unrolled: list[FunctionCall]) -> Program:
    loops = list(find_loops(unrolled))
    calls = [call for loop in loops for call, _ in loop.body]
    positions: dict[tuple[tuple[str, ...], Strides], list[int]] = {}
    for position, (call, strides) in enumerate(pair for loop in loops for pair in loop.body):
        positions.setdefault((call.form, strides), []).append(position)

    cases, rows = [], [list[int]() for _ in calls]
    for number, (((function, *bases), strides), uses) in enumerate(positions.items()):
        columns, expressions = [[number] * len(uses)], []
        for operand, (base, stride) in enumerate(zip(bases, strides, strict=True)):
            value = _tabulate([calls[use].arguments[operand].value for use in uses], columns)
            value += f" + {stride} * turn" if stride else ""
            expressions.append(f"{base}({value})" if base else value)
        purposes = list(dict.fromkeys(calls[use].purpose for use in uses))
        cases.append(Case(function, expressions, len(columns), purposes, "ROW" in bases))
        for use, row in zip(uses, zip(*columns, strict=True), strict=True):
            rows[use] = list(row)
    entries = [0, *accumulate(map(len, rows))]
    ends = accumulate(len(loop.body) for loop in loops)
    extents = [(entries[end], loop.turns) for end, loop in zip(ends, loops, strict=True)]
    return Program(cases, [call.purpose for call in calls], rows, extents)


def _tabulate(values: list[int], columns: list[list[int]]) -> str:
    """Add the columns that these values need, and return the expression that reads them back."""

    def entry(column: list[int]) -> str:
        if column not in columns[1:]:
            columns.append(column)
        return f"p[{columns.index(column, 1)}]"

    least, most = min(values), max(values)
    if least == most:
        return str(least) if least > -(1 << 31) else "INT32_MIN"
    if most - least < _ENTRY:
        base = 0 if least >= 0 and most < _ENTRY else least
        return entry([value - base for value in values]) + (f" + {base}" if base else "")
    low, high = entry([value % _ENTRY for value in values]), entry([value // _ENTRY % _ENTRY for value in values])
    return f"(int32_t)({low} | (uint32_t){high} << 16)"
