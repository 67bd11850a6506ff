"""Finding the loops in a list of calls: unrolled time steps, and the rounds of a group."""

from collections.abc import Iterator
from operator import sub
from typing import NamedTuple

from nnbake.compiler.codegen.calls import FunctionCall

_LONGEST_BODY = 96
_FEWEST_SAVED = 40  # calls: a loop has a cost too

Strides = tuple[int, ...]  # what each argument of a call gains with each turn


class Loop(NamedTuple):
    body: list[tuple[FunctionCall, Strides]]  # as in the first turn
    turns: int


def find_loops(calls: list[FunctionCall]) -> Iterator[Loop]:
    """The calls keep their order. Those between loops come as loops of one turn."""
    forms = [call.form for call in calls]
    values = [[argument.value for argument in call.arguments] for call in calls]

    def strides(position: int, length: int) -> Strides | None:
        if position + length >= len(calls) or forms[position] != forms[position + length]:
            return None
        return tuple(map(sub, values[position + length], values[position]))

    def turns(start: int, length: int) -> int:
        position = start
        while (step := strides(position, length)) is not None and step == strides(position + length, length):
            position += 1
        return (position - start) // length + 2 if position - start >= length else 1

    def shortest_loop(start: int) -> tuple[int, int]:
        """Return the length of its body and its turns, or else one call for one turn."""
        lengths = (n for n, form in enumerate(forms[start + 1 : start + _LONGEST_BODY + 1], 1) if form == forms[start])
        for length in lengths:
            count = turns(start, length)
            if length * (count - 1) >= _FEWEST_SAVED:
                return length, count
        return 1, 1

    start = plain_from = 0
    while start < len(calls):
        length, count = shortest_loop(start)
        if count > 1:
            yield from _once(calls[plain_from:start])
            yield Loop([(calls[at], strides(at, length) or ()) for at in range(start, start + length)], count)
            plain_from = start + length * count
        start += length * count
    yield from _once(calls[plain_from:])


def _once(calls: list[FunctionCall]) -> Iterator[Loop]:
    if calls:
        yield Loop([(call, (0,) * len(call.arguments)) for call in calls], 1)
