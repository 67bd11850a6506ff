"""Giving buffers their offsets in an arena of exactly the size that the schedule promised.

When the free space is too broken up for the next request, buffers are moved to gather it. So placement cannot
fail, and fragmentation costs a few cycles instead of RAM.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from nnbake.compiler.memory.storage import aligned
from nnbake.ir import Tensor

_Gaps = list[tuple[int, int]]  # the start and end of each run of free bytes, in order


class Overlap(NamedTuple):
    """The result may run into `buffer`, which it consumes, if it starts `gap` bytes or more below it."""

    buffer: Tensor
    gap: int


@dataclass(frozen=True)
class Request:
    """This is what one stage of the run needs."""

    result: Tensor | None  # a buffer that starts here
    work: int  # bytes for this stage only
    overlap: Overlap | None
    freed: list[Tensor]  # afterwards


class Move(NamedTuple):
    target: int
    source: int
    size: int


@dataclass(frozen=True)
class Grant:
    """It tells only what changes, as a wide network has thousands of buffers in use."""

    moves: list[Move]  # to make first, in order
    placed: dict[Tensor, int]  # the offsets of the new result, and of the buffers that moved
    work: int
    freed: list[Tensor]  # afterwards


@dataclass
class Placement:
    inputs: dict[Tensor, int]
    grants: list[Grant] = field(default_factory=list)  # one for each request, and a last one for the outputs

    @property
    def moved(self) -> int:
        return sum(move.size for grant in self.grants for move in grant.moves)


def place(start: int, size: int, inputs: list[Tensor], requests: list[Request]) -> Placement:
    """Use the bytes from `start` to `size`. Buffers never freed are outputs, and end up clear of the inputs."""
    attempts = (_Arena(start, size, at_edges).run(inputs, requests) for at_edges in (True, False))
    return min(attempts, key=lambda placement: placement.moved)


class _Arena:
    def __init__(self, start: int, size: int, at_edges: bool) -> None:
        self.start, self.size, self.at_edges = start, size, at_edges
        self.offsets: dict[Tensor, int] = {}
        self.gaps: _Gaps = []

    def run(self, inputs: list[Tensor], requests: list[Request]) -> Placement:
        inputs_start = self.size
        for buffer in inputs:
            self.offsets[buffer] = inputs_start = inputs_start - aligned(buffer.nbytes)
        self.gaps = _joined([], self.start, inputs_start)
        placement = Placement(dict(self.offsets))
        for request in requests:
            grant = self._grant(request, [], {}) or self._gather_and_grant(request)
            self._finish(request, grant)
            placement.grants.append(grant)
        clear = all(offset + buffer.nbytes <= inputs_start for buffer, offset in self.offsets.items())
        moves, moved = ([], {}) if clear else self._gather_below(self.size)
        placement.grants.append(Grant(moves, moved, 0, []))
        return placement

    def _extent(self, buffer: Tensor) -> tuple[int, int]:
        return self.offsets[buffer], self.offsets[buffer] + aligned(buffer.nbytes)

    def _finish(self, request: Request, grant: Grant) -> None:
        """The result is taken out of the gaps last, as it may lie in a buffer that is freed."""
        self.offsets |= grant.placed
        for buffer in request.freed:
            self.gaps = _joined(self.gaps, *self._extent(buffer))
            del self.offsets[buffer]
        if request.result and request.result in self.offsets:
            self.gaps = _without(self.gaps, *self._extent(request.result))

    def _result_offsets(self, result: Tensor, overlap: Overlap | None) -> list[int]:
        """The best comes first. An edge keeps the free space whole, and a high place leaves room to overlap next."""
        size = aligned(result.nbytes)
        offsets = [offset for low, high in self._at_least(size, self.gaps) for offset in (high - size, low)]
        if overlap:
            consumed = self.offsets[overlap.buffer]
            lowest = next((low for low, high in self.gaps if high == consumed), consumed)
            if consumed - overlap.gap >= lowest:
                offsets += [consumed - overlap.gap, lowest]
        if self.at_edges:
            return sorted(offsets, key=lambda offset: min(offset - self.start + 1, self.size - size - offset))
        return sorted(offsets, reverse=True)

    def _at_least(self, size: int, gaps: _Gaps) -> _Gaps:
        """Even a full arena has room for no bytes."""
        return [(low, high) for low, high in gaps if high - low >= size] if size else [(self.start, self.start)]

    def _grant(self, request: Request, moves: list[Move], moved: dict[Tensor, int]) -> Grant | None:
        layouts = iter([(moved, self.gaps)])
        if result := request.result:
            layouts = (
                (moved | {result: offset}, _without(self.gaps, offset, offset + aligned(result.nbytes)))
                for offset in self._result_offsets(result, request.overlap)
            )
        for placed, gaps in layouts:
            if roomy := self._at_least(request.work, gaps):
                return Grant(moves, placed, roomy[0][0], request.freed)
        return None

    def _gather_and_grant(self, request: Request) -> Grant:
        if request.overlap:
            boundary = self.offsets[request.overlap.buffer]
        else:
            boundary = max(self.gaps, key=lambda gap: gap[1] - gap[0])[1]
        grant = self._grant(request, *self._gather_below(boundary))
        assert grant, "the schedule promised more room than there is"
        return grant

    def _gather_below(self, boundary: int) -> tuple[list[Move], dict[Tensor, int]]:
        """Push what lies below the boundary to the bottom, and the rest to the top. Return the moves, and where to."""
        ordered = sorted(self.offsets, key=self.offsets.__getitem__)
        targets, bottom, top = {}, self.start, self.size
        for buffer in (buffer for buffer in ordered if self.offsets[buffer] < boundary):
            targets[buffer], bottom = bottom, bottom + aligned(buffer.nbytes)
        for buffer in (buffer for buffer in reversed(ordered) if self.offsets[buffer] >= boundary):
            targets[buffer] = top = top - aligned(buffer.nbytes)
        moved = {buffer: target for buffer, target in targets.items() if target != self.offsets[buffer]}
        moves = [Move(target, self.offsets[buffer], buffer.nbytes) for buffer, target in moved.items()]
        self.offsets, self.gaps = targets, _joined([], bottom, top)
        return [move for move in moves if move.size], moved


def _without(gaps: _Gaps, start: int, end: int) -> _Gaps:
    if start == end:
        return gaps
    pieces = (piece for low, high in gaps for piece in ((low, min(high, start)), (max(low, end), high)))
    return [(low, high) for low, high in pieces if low < high]


def _joined(gaps: _Gaps, start: int, end: int) -> _Gaps:
    """Add a gap, which takes in those that it touches."""
    if start == end:
        return gaps
    below, above = [gap for gap in gaps if gap[1] < start], [gap for gap in gaps if gap[0] > end]
    touched = [(start, end), *gaps[len(below) : len(gaps) - len(above)]]
    return [*below, (min(low for low, _ in touched), max(high for _, high in touched)), *above]
