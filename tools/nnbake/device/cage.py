"""The host's side of the cage application: frames to the board or from its camera, and its answers checked."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from nnbake.apps.cage.cascade import Cascade
from nnbake.common.errors import CheckFailed
from nnbake.device.failures import Refused
from nnbake.device.link import Link

BEGIN, WRITE_ROW, CLASSIFY, CAPTURE, READ_ROW = range(0x20, 0x25)

_CAPTURE_SECONDS = 2.0  # The board may have to finish a capture of its own first.
_RUN_SECONDS = 5.0


@dataclass(frozen=True)
class Verdict:
    """What the board made of one frame."""

    name: str
    answers: dict[str, str]
    cycles: int
    exact: bool  # every score equals the host's, and the same questions were asked


class CageMonitor:
    def __init__(self, link: Link, cascade: Cascade) -> None:
        self._link, self._cascade = link, cascade

    def send(self, frame: np.ndarray) -> None:
        """Send a whole frame. The board's own camera then pauses for a few seconds."""
        self._link.request(BEGIN, wait=_CAPTURE_SECONDS)
        # Without a camera, the board finishes a network as soon as the last row of its region has come.
        last_rows = {stage.crop.y + stage.crop.height - 1 for stage in self._cascade.stages}
        for y, row in enumerate(frame):
            self._link.request(WRITE_ROW, row.tobytes(), wait=_RUN_SECONDS if y in last_rows else 0)

    def capture(self) -> np.ndarray:
        """A new frame from the board's camera: the very pixels that `classify` will then use."""
        try:
            self._link.request(CAPTURE, wait=_CAPTURE_SECONDS)
        except Refused:
            printed = list(iter(lambda: self._link.read_line(0), None))
            raise CheckFailed(printed[-1] if printed else "this board has no camera") from None
        rows = (self._link.request(READ_ROW, struct.pack("<I", y)) for y in range(self._cascade.frame[0]))
        return np.frombuffer(b"".join(rows), np.uint8).reshape(self._cascade.frame)

    def classify(self, name: str, frame: np.ndarray) -> Verdict:
        """Run the cascade on the frame just sent or captured, which is given again for the host to run too."""
        reply = self._link.request(CLASSIFY, wait=_RUN_SECONDS)
        (cycles,), scores = struct.unpack_from("<I", reply), reply[8:]
        return Verdict(name, self._cascade.answers(scores), cycles, scores == self._cascade.scores(frame))

    def check(self, frames: Iterable[tuple[str, np.ndarray]]) -> Iterator[Verdict]:
        for name, frame in frames:
            self.send(frame)
            yield self.classify(name, frame)
