"""Ordering kernels so that each result is made just before it is needed."""

from collections import defaultdict

from nnbake.backends.kernel import Kernel
from nnbake.compiler.memory.storage import Storage
from nnbake.ir import Tensor


def depth_first(storage: Storage) -> list[Kernel]:
    """The longest chain goes first, which keeps chains together and unrolled steps in turn.

    Unused results are dropped.
    """
    if any(storage.buffer(kernel.output).variable for kernel in storage.kernels):
        return storage.kernels  # reads and writes of state must keep the file's order

    writers: defaultdict[Tensor, list[Kernel]] = defaultdict(list)
    sources: dict[Kernel, list[Kernel]] = {}
    depth: dict[Kernel, int] = {}
    for kernel in storage.kernels:
        needed = [writer for tensor in kernel.inputs for writer in _writers_of(tensor, writers, storage)]
        sources[kernel] = sorted(needed, key=depth.__getitem__)
        depth[kernel] = 1 + max(map(depth.__getitem__, needed), default=0)
        writers[storage.buffer(kernel.output)].append(kernel)

    ordered: dict[Kernel, None] = {}
    pending = [writer for tensor in reversed(storage.outputs) for writer in writers[storage.buffer(tensor)][::-1]]
    while pending:
        waiting = [source for source in sources[pending[-1]] if source not in ordered]
        if waiting:
            pending += waiting
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def _writers_of(tensor: Tensor, writers: defaultdict[Tensor, list[Kernel]], storage: Storage) -> list[Kernel]:
    buffer, start = storage.home(tensor)
    end = start + tensor.nbytes
    return [w for w in writers[buffer] if start - w.output.nbytes < storage.home(w.output).offset < end]
