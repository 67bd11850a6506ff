"""When each buffer is in use, counted in kernels."""

from collections import defaultdict
from itertools import accumulate

from nnbake.compiler.memory.storage import Storage, aligned
from nnbake.ir import Tensor


class Liveness:
    """This covers the buffers that come and go: neither constants nor state."""

    def __init__(self, storage: Storage) -> None:
        end = len(storage.kernels)
        self.born: dict[Tensor, int] = dict.fromkeys(storage.inputs, -1)
        self.dies: dict[Tensor, int] = dict.fromkeys(storage.inputs, -1)
        self.completed: dict[Tensor, int] = {}  # its last writer, as the parts of a join each have their own
        self.readers: defaultdict[Tensor, list[tuple[int, int]]] = defaultdict(list)  # kernel, which of its inputs
        for position, kernel in enumerate(storage.kernels):
            self.completed[storage.buffer(kernel.output)] = position
            for operand, tensor in enumerate(kernel.inputs):
                self.readers[storage.buffer(tensor)].append((position, operand))
            for buffer in map(storage.buffer, (*kernel.inputs, kernel.output)):
                if not (buffer.constant or buffer.variable):
                    self.born.setdefault(buffer, position)
                    self.dies[buffer] = position
        self.dies.update(dict.fromkeys(map(storage.buffer, storage.outputs), end))

        changes = [0] * (end + 2)
        for buffer, born in self.born.items():
            changes[born + 1] += aligned(buffer.nbytes)
            changes[self.dies[buffer] + 1] -= aligned(buffer.nbytes)
        self.bytes_before = list(accumulate(changes))  # in use as each kernel starts
