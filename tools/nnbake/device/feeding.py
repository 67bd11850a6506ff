"""Pushing rows into a model that was generated with a hop.

To the runner such a model has one row as its input, a run is one push, and an extra output is what the push returned.
"""

from collections import deque
from collections.abc import Callable
from typing import TypeVar

from nnbake.common.errors import CheckFailed
from nnbake.device.runner import Runner
from nnbake.ir.stream import Stream

_Result = TypeVar("_Result")


class Feeder:
    """The feeder keeps track of the board's place in the stream, and checks what each push returns against that."""

    def __init__(self, runner: Runner, stream: Stream, outputs: int) -> None:
        self._runner, self._stream = runner, stream
        self._returned = outputs  # the index of the extra output, which follows the model's own
        self._latest: deque[bytes] = deque(maxlen=stream.rows)
        self.pushed = 0  # since the last reset

    def forget(self) -> None:
        self._latest.clear()
        self.pushed = 0

    @property
    def is_ready(self) -> bool:
        """Whether the last push ended a window."""
        beyond = self.pushed - self._stream.rows
        return beyond >= 0 and beyond % self._stream.hop == 0

    def rows_of(self, window: bytes) -> list[bytes]:
        size = self._stream.row_bytes
        return [window[start : start + size] for start in range(0, len(window), size)]

    def rows_to_reach(self, window: bytes) -> list[bytes] | None:
        """Return the rows that make this the stream's next window, or None if it does not follow the last."""
        stream, rows = self._stream, self.rows_of(window)
        if not self.pushed:
            return rows
        if not self.is_ready or list(self._latest)[stream.fresh :] != rows[: -stream.fresh]:
            return None
        return rows[:1] * stream.skipped + rows[-stream.fresh :]

    def push(self, row: bytes, run: Callable[[], _Result]) -> _Result:
        """`run` is the runner's command that makes the push, plain or observed."""
        self._runner.write(0, row)
        result = run()
        self._latest.append(row)
        self.pushed += 1
        returned = self._runner.read(self._returned, 1)[0]
        if returned != self.is_ready:
            raise CheckFailed(f"push number {self.pushed:,} returned {returned}, and must return {self.is_ready:d}")
        return result
