"""Resolving views and joins into buffers, with a copy wherever sharing would break a promise."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nnbake.backends import Backend
from nnbake.backends.kernel import Kernel
from nnbake.ir import Graph, Tensor
from nnbake.ir.arithmetic import round_up
from nnbake.ir.problems import Copy, Join, Lowered, Problem, View

ALIGNMENT = 4
ARENA_ALIGNMENT = 8


def aligned(size: int) -> int:
    return round_up(size, ALIGNMENT)


class Home(NamedTuple):
    """A buffer is named by the tensor that fills it."""

    buffer: Tensor
    offset: int


@dataclass
class Storage:
    backend: Backend
    kernels: list[Kernel] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    is_rewritten: bool = False  # by the back end, which spends some RAM for speed
    _inside: dict[Tensor, Home] = field(default_factory=dict)

    @staticmethod
    def of(graph: Graph, items: Lowered, backend: Backend) -> Storage:
        """Each join must be of one turn, so that its parts lie end to end."""
        storage = Storage(backend, inputs=graph.inputs)
        for item in items:
            if isinstance(item, Problem):
                storage.kernels.append(backend.kernel(item))
            elif isinstance(item, View):
                storage._inside[item.tensor] = Home(item.base, item.offset)
            else:
                storage._join(item, graph.outputs)
        storage.outputs = [storage._output(tensor) for tensor in graph.outputs]
        return storage

    def home(self, tensor: Tensor) -> Home:
        """Joins can nest thousands deep, so each tensor on the way is then entered as lying in the buffer itself."""
        path = []
        while tensor in self._inside:
            path.append(tensor)
            tensor = self._inside[tensor].buffer
        home = Home(tensor, 0)
        for inner in reversed(path):
            home = self._inside[inner] = Home(tensor, home.offset + self._inside[inner].offset)
        return home

    def buffer(self, tensor: Tensor) -> Tensor:
        return self.home(tensor).buffer

    def fills_buffer(self, tensor: Tensor) -> bool:
        return self.buffer(tensor).nbytes == tensor.nbytes

    def state(self) -> list[Tensor]:
        used = (tensor for kernel in self.kernels for tensor in (*kernel.inputs, kernel.output, *kernel.state))
        return [buffer for buffer in dict.fromkeys(map(self.buffer, used)) if buffer.variable]

    def _is_computed_alone(self, tensor: Tensor) -> bool:
        buffer = self.buffer(tensor)
        return self.fills_buffer(tensor) and not (buffer.constant or buffer.variable or buffer in self.inputs)

    def _join(self, join: Join, outputs: list[Tensor]) -> None:
        offset = 0
        for part in join.parts:
            if self._is_computed_alone(part) and part not in outputs and self.buffer(part) is not join.tensor:
                self._inside[self.buffer(part)] = Home(join.tensor, offset)
            elif part.size:
                self._inside[self._copy(part)] = Home(join.tensor, offset)
            offset += part.nbytes

    def _output(self, tensor: Tensor) -> Tensor:
        """An output must outlive the next writing of the inputs, and should not keep a larger buffer alive."""
        return tensor if self._is_computed_alone(tensor) else self._copy(tensor)

    def _copy(self, tensor: Tensor) -> Tensor:
        duplicate = replace(tensor, data=None, variable=False, index=None)
        self.kernels.append(self.backend.kernel(Copy(tensor, duplicate, label="copy")))
        return duplicate
