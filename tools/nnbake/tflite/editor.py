"""Changing a file while keeping the numbers of its layers and tensors, which users see."""

import copy
from functools import cached_property

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nnbake.tflite.names import TYPE_CODES
from nnbake.tflite.parser import reporting_damage
from nnbake.tflite.writer import AlignedBuffer, packed


class Editor:
    """The file must have been parsed already, which bounds the work. It is only unpacked if something is to change."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._retyped: dict[int, int] = {}

    @cached_property
    def model(self) -> schema.ModelT:
        with reporting_damage():
            model = schema.ModelT.InitFromPackedBuf(self._data, 0)
            model.buffers = [AlignedBuffer(self._contents(buffer)) for buffer in model.buffers or []]
        return model

    @property
    def main(self) -> schema.SubGraphT:
        return self.model.subgraphs[0]

    def retyped(self, index: int, values: np.ndarray) -> int:
        """Add a copy of one of the main subgraph's tensors, with these values and their type. Return its index."""
        if index not in self._retyped:
            tensor = copy.copy(self.main.tensors[index])
            tensor.type, tensor.buffer = TYPE_CODES[values.dtype.name], len(self.model.buffers)
            self.model.buffers.append(AlignedBuffer(np.frombuffer(values.tobytes(), np.uint8)))
            self._retyped[index] = len(self.main.tensors)
            self.main.tensors.append(tensor)
        return self._retyped[index]

    def read_from_new_input(self, index: int) -> None:
        """Operators that read this tensor of the main subgraph read a new last input instead. It is still computed."""
        main, new = self.main, len(self.main.tensors)
        main.tensors.append(copy.copy(main.tensors[index]))
        main.inputs = [*main.inputs, new]
        for operator in (operator for operator in main.operators if operator.inputs is not None):
            operator.inputs = [new if tensor == index else tensor for tensor in operator.inputs]

    def result(self) -> bytes:
        with reporting_damage():
            return packed(self.model)

    def _contents(self, buffer: schema.BufferT) -> np.ndarray | None:
        """What was stored after the flatbuffer moves inside it."""
        return np.frombuffer(self._data, np.uint8, buffer.size, buffer.offset) if buffer.offset > 1 else buffer.data
