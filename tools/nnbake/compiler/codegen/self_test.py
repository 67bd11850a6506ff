"""The tables of NAME_self_test: inputs that repeat, and a checksum or ranges for what they must give."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nnbake.reference.known_answers import Answer

SELF_TEST_STACK = 96  # bytes for its own frame, above that of a run
_CODE_BYTES = 400
_CHECKED_VALUES = 64  # of each output in each run, where they need only be close
_RANGE_BYTES = 12


class Range(NamedTuple):
    element: int
    low: float
    high: float


@dataclass(frozen=True)
class SelfTest:
    answers: list[Answer]
    exact: bool
    row_bytes: int = 0  # of a stream, which each run starts afresh

    @property
    def tiles(self) -> list[list[bytes]]:
        """For each input, these are its bytes in each run, up to where they repeat."""
        inputs = zip(*(run.tiles for run in self.answers), strict=True)
        return [[self._with_a_row_more(tile) for tile in runs] for runs in inputs]

    def _with_a_row_more(self, tile: np.ndarray) -> bytes:
        """A row can then be pushed straight from the table, wherever in the tile it starts."""
        return np.resize(tile, tile.size + self.row_bytes // tile.itemsize).tobytes()

    @property
    def checksums(self) -> list[int]:
        """Each is the CRC-32 of all the outputs of a run."""
        return [zlib.crc32(b"".join(values.tobytes() for values in run.outputs)) for run in self.answers]

    @property
    def ranges(self) -> list[list[list[Range]]]:
        """There is a list for each output in each run. All of an output's lists are equally long."""
        outputs = range(len(self.answers[0].outputs))
        return [[_ranges(run.outputs[n].ravel(), run.errors[n]) for run in self.answers] for n in outputs]

    @property
    def flash(self) -> int:
        ranges = 0 if self.exact else sum(len(run) for output in self.ranges for run in output)
        return _CODE_BYTES + sum(len(tile) for runs in self.tiles for tile in runs) + _RANGE_BYTES * ranges

    @property
    def notes(self) -> list[str]:
        if len(set(self.checksums)) > 1:
            return []
        return ["the self-test is weak: every input that was tried gave the same outputs, so faults may go unseen"]


def _ranges(values: np.ndarray, error: float) -> list[Range]:
    """Large outputs are sampled evenly. Nothing is promised of values that are not finite, so they get no range."""
    indices = np.linspace(0, values.size - 1, min(values.size, _CHECKED_VALUES)).round().astype(int)
    limit = float(np.finfo(np.float32).max)
    return [
        Range(index, max(value - error, -limit), min(value + error, limit)) if np.isfinite(value) else Range(-1, 0, 0)
        for index, value in zip(indices.tolist(), values[indices].astype(float).tolist(), strict=True)
    ]
