"""Ordering kernels so that each result is made just before it is needed."""

from bisect import bisect_left, insort
from collections import defaultdict

from nnbake.backends.kernel import Kernel
from nnbake.compiler.memory.storage import Storage
from nnbake.ir import Tensor


class _Writers:
    """These are the kernels that write one buffer. A sequence of steps has thousands, so they are kept by offset."""

    def __init__(self) -> None:
        self.kernels: list[Kernel] = []
        self._extents: list[tuple[int, int, int]] = []  # start, end, and position in `kernels`
        self._longest = 0

    def add(self, kernel: Kernel, start: int) -> None:
        insort(self._extents, (start, start + kernel.output.nbytes, len(self.kernels)))
        self.kernels.append(kernel)
        self._longest = max(self._longest, kernel.output.nbytes)

    def between(self, start: int, end: int) -> list[Kernel]:
        """Return those that write any of these bytes, in the order in which they were added."""
        near = self._extents[bisect_left(self._extents, (start - self._longest,)) : bisect_left(self._extents, (end,))]
        return [self.kernels[n] for n in sorted(n for _, own_end, n in near if own_end > start)]


def depth_first(storage: Storage) -> list[Kernel]:
    """The longest chain goes first, which keeps chains together and unrolled steps in turn.

    Unused results are dropped.
    """
    if any(storage.buffer(kernel.output).variable for kernel in storage.kernels):
        return storage.kernels  # reads and writes of state must keep the file's order

    writers: defaultdict[Tensor, _Writers] = defaultdict(_Writers)
    sources: dict[Kernel, list[Kernel]] = {}
    depth: dict[Kernel, int] = {}
    for kernel in storage.kernels:
        needed = []
        for tensor in kernel.inputs:
            buffer, start = storage.home(tensor)
            needed += writers[buffer].between(start, start + tensor.nbytes)
        sources[kernel] = sorted(needed, key=depth.__getitem__)
        depth[kernel] = 1 + max(map(depth.__getitem__, needed), default=0)
        buffer, start = storage.home(kernel.output)
        writers[buffer].add(kernel, start)

    ordered: dict[Kernel, None] = {}
    pending = [writer for tensor in storage.outputs for writer in writers[storage.buffer(tensor)].kernels][::-1]
    while pending:
        waiting = [source for source in sources[pending[-1]] if source not in ordered]
        if waiting:
            pending += waiting
        else:
            ordered[pending.pop()] = None
    return _shrinking_early(list(ordered), sources, storage)


def _shrinking_early(ordered: list[Kernel], sources: dict[Kernel, list[Kernel]], storage: Storage) -> list[Kernel]:
    """A buffer's last reader goes right after the one before, if it leaves less, as a strided shortcut does."""
    places = {kernel: float(position) for position, kernel in enumerate(ordered)}
    readers: defaultdict[Tensor, list[Kernel]] = defaultdict(list)
    for kernel in ordered:
        for buffer in {storage.buffer(tensor) for tensor in kernel.inputs}:
            readers[buffer].append(kernel)
    for buffer, (*others, last) in readers.items():
        if others and len(last.inputs) == 1 and storage.buffer(last.output).nbytes < buffer.nbytes:
            places[last] = min(places[last], max(places[kernel] for kernel in (others[-1], *sources[last])) + 0.5)
    return sorted(ordered, key=places.__getitem__)
