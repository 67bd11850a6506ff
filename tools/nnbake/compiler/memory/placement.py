"""Giving buffers their offsets in an arena of exactly the size that the schedule promised.

When the free space is too broken up for the next request, buffers are moved to gather it. So placement cannot
fail, and fragmentation costs a few cycles instead of RAM.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from nnbake.compiler.memory.storage import aligned
from nnbake.ir import Tensor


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
    moves: list[Move]  # to make first, in order
    offsets: dict[Tensor, int]  # of every buffer in use
    work: int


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

    def run(self, inputs: list[Tensor], requests: list[Request]) -> Placement:
        inputs_start = self.size
        for buffer in inputs:
            self.offsets[buffer] = inputs_start = inputs_start - aligned(buffer.nbytes)
        placement = Placement(dict(self.offsets))
        for request in requests:
            placement.grants.append(self._grant(request, []) or self._gather_and_grant(request))
            self.offsets = dict(placement.grants[-1].offsets)
            for buffer in request.freed:
                del self.offsets[buffer]
        clear = all(offset + buffer.nbytes <= inputs_start for buffer, offset in self.offsets.items())
        moves = [] if clear else self._gather_below(self.size)
        placement.grants.append(Grant(moves, self.offsets, 0))
        return placement

    def _gaps(self, offsets: dict[Tensor, int]) -> list[tuple[int, int]]:
        gaps, free = [], self.start
        for buffer, offset in sorted(offsets.items(), key=lambda item: item[1]):
            gaps.append((free, offset))
            free = max(free, offset + aligned(buffer.nbytes))
        return [*gaps, (free, self.size)]

    def _result_offsets(self, result: Tensor, overlap: Overlap | None) -> list[int]:
        """The best comes first. An edge keeps the free space whole, and a high place leaves room to overlap next."""
        size = aligned(result.nbytes)
        gaps = self._gaps(self.offsets)
        offsets = [offset for low, high in gaps if high - low >= size for offset in (high - size, low)]
        if overlap:
            consumed = self.offsets[overlap.buffer]
            lowest = next(low for low, high in gaps if high == consumed)
            if consumed - overlap.gap >= lowest:
                offsets += [consumed - overlap.gap, lowest]
        if self.at_edges:
            return sorted(offsets, key=lambda offset: min(offset - self.start + 1, self.size - size - offset))
        return sorted(offsets, reverse=True)

    def _grant(self, request: Request, moves: list[Move]) -> Grant | None:
        layouts = iter([self.offsets])
        if result := request.result:
            layouts = (self.offsets | {result: offset} for offset in self._result_offsets(result, request.overlap))
        for offsets in layouts:
            for low, high in self._gaps(offsets):
                if high - low >= request.work:
                    return Grant(moves, offsets, low)
        return None

    def _gather_and_grant(self, request: Request) -> Grant:
        if request.overlap:
            boundary = self.offsets[request.overlap.buffer]
        else:
            boundary = max(self._gaps(self.offsets), key=lambda gap: gap[1] - gap[0])[1]
        grant = self._grant(request, self._gather_below(boundary))
        assert grant, "the schedule promised more room than there is"
        return grant

    def _gather_below(self, boundary: int) -> list[Move]:
        """Push what lies below the boundary to the bottom, and the rest to the top."""
        ordered = sorted(self.offsets, key=self.offsets.__getitem__)
        targets, bottom, top = {}, self.start, self.size
        for buffer in (buffer for buffer in ordered if self.offsets[buffer] < boundary):
            targets[buffer], bottom = bottom, bottom + aligned(buffer.nbytes)
        for buffer in (buffer for buffer in reversed(ordered) if self.offsets[buffer] >= boundary):
            targets[buffer] = top = top - aligned(buffer.nbytes)
        moves = [Move(target, self.offsets[buffer], buffer.nbytes) for buffer, target in targets.items()]
        self.offsets = targets
        return [move for move in moves if move.target != move.source and move.size]
