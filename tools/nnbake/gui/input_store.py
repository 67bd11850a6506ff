"""Each sample's input and picture, which are too large to hold in memory for a whole session."""

import tempfile
from array import array
from typing import IO

import numpy as np

MAX_BYTES = 4 << 30


class InputStore:
    """The inputs and pictures lie end to end in a scratch file, and are found by the number of their result."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._edges = array("Q", [0])  # in the file: each sample has two pieces, its input and its picture
        self._example = np.empty(0)  # All the inputs of a network have one shape and type.

    @property
    def full(self) -> bool:
        return self._edges[-1] >= MAX_BYTES

    def add(self, seen: np.ndarray, frame: bytes) -> None:
        """`seen` is the first input as the board got it, and `frame` the picture's own file, or nothing."""
        if self._file is None:
            self._file, self._example = tempfile.TemporaryFile(), seen.copy()  # noqa: SIM115
        start = self._file.seek(self._edges[-1])
        self._file.write(seen.tobytes() + frame)
        self._edges.extend([start + seen.nbytes, start + seen.nbytes + len(frame)])

    def seen(self, number: int) -> np.ndarray:
        return np.frombuffer(self._piece(2 * number), self._example.dtype).reshape(self._example.shape)

    def frame(self, number: int) -> bytes:
        return self._piece(2 * number + 1)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _piece(self, index: int) -> bytes:
        assert self._file
        self._file.seek(self._edges[index])
        return self._file.read(self._edges[index + 1] - self._edges[index])
