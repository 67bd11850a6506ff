"""A recording sent through the activity firmware, and compared with the host window by window."""

import struct
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnbake.apps import build_firmware
from nnbake.apps.activity.firmware import checked_front_end, classes_of
from nnbake.apps.activity.front_end import model_inputs
from nnbake.apps.activity.host.wearer import wear
from nnbake.apps.activity.recordings.reading import Timed, read_timed
from nnbake.boards import Board
from nnbake.build import Image
from nnbake.common.targets import Size
from nnbake.data.values import to_real
from nnbake.device.frames import MAX_PAYLOAD
from nnbake.device.link import Link
from nnbake.device.ports import VIRTUAL, Connection, open_port
from nnbake.importers import load_model
from nnbake.reference import run_reference
from nnbake.virtual import VirtualBoard

REPLAY, SAMPLES, LIVE = 0x20, 0x21, 0x22
_CYCLES = struct.Struct("<II")
_SETTLING_SECONDS = 1.0  # from power-on to the first sample, at most


@dataclass(frozen=True)
class Verdict:
    """What the board made of one window."""

    seconds: float  # at the window's end
    label: str
    scores: list[float]  # from 0 to 1, for each class
    matches: bool  # every byte of the scores equals the host's
    front_end_cycles: int  # the hop's samples included; the first window has a whole window's
    model_cycles: int
    is_first: bool  # of the recording, or after a pause in it


def _smoothed(scores: Iterable[np.ndarray], windows: int) -> Iterator[np.ndarray]:
    """The means of the latest windows' scores, rounded half up."""
    latest: deque[np.ndarray] = deque(maxlen=windows)
    for each in scores:
        latest.append(each)
        yield (np.sum(latest, axis=0, dtype=int) + len(latest) // 2) // len(latest)


class Wearable:
    """A model that was trained on recordings, on the host's side."""

    def __init__(self, path: Path) -> None:
        self.path, self._model = path, load_model(path)
        graph = self._model.graph
        self.front_end = checked_front_end(graph, path)
        self.layout = self.front_end.layout
        self.classes = classes_of(graph)

    def read(self, recording: Path) -> tuple[Timed, list[slice]]:
        """Read a WFDB record or CSV file, and find the stretches of it that can be replayed."""
        timed, _ = read_timed(recording, self.layout)
        return timed, timed.stretches_of_a_window(self.layout.window, recording.name)

    @contextmanager
    def deployed(
        self,
        board: Board | Path | str,
        port: str = VIRTUAL,
        program: bool = True,
        optimize: str = "speed",
        **limits: Size,
    ) -> Iterator[tuple[Image, Connection]]:
        image = build_firmware(board, [self.path], "activity", optimize=optimize, **limits)
        with open_port(image, port, program) as connection:
            yield image, connection

    def expected_scores(self, image: Image, counts: np.ndarray) -> Iterator[np.ndarray]:
        """The int8 scores that the firmware must give for each window of these samples."""
        (compiled,) = image.app.models
        inputs = ([window[None]] for window in model_inputs(self.front_end, counts))
        runs = run_reference(compiled.model, inputs, reset=compiled.clears_state)
        return _smoothed((run.outputs[0].ravel() for run in runs), self.layout.smooth)

    def replay(self, image: Image, link: Link, counts: np.ndarray, start: float = 0.0) -> Iterator[Verdict]:
        """Yield each window's verdict as it comes. Afterwards the board goes back to its sensors.

        The samples must have no pause among them. `start` is the time of the first, in seconds.
        """
        layout, (compiled,) = self.layout, image.app.models
        expected = self.expected_scores(image, counts)
        patience = 1 + 4 * compiled.cycles / (image.board.clock_mhz * 1e6)
        step, end = min(layout.hop, MAX_PAYLOAD // counts[0].nbytes), layout.window

        link.request(REPLAY)
        for first in range(0, len(counts), step):
            if reply := link.request(SAMPLES, counts[first : first + step].astype("<i2").tobytes(), wait=patience):
                stored = np.frombuffer(reply, np.int8, len(self.classes), _CYCLES.size)
                scores = to_real(stored, compiled.outputs[0]).tolist()
                matches = np.array_equal(stored, next(expected))
                seconds, label = start + end / layout.rate, self.classes[stored.argmax()]
                front_end_cycles, model_cycles = _CYCLES.unpack_from(reply)
                yield Verdict(seconds, label, scores, matches, front_end_cycles, model_cycles, end == layout.window)
                end += layout.hop
        link.request(LIVE)

    def through_sensors(self, image: Image, counts: np.ndarray) -> Iterator[str]:
        """What the firmware prints while simulated sensors on a virtual board feel the recording."""
        board = VirtualBoard(image.board, image.elf)
        wear(board, self.layout, counts)
        link = Link(board.serial())
        while board.now < len(counts) / self.layout.rate + _SETTLING_SECONDS:
            if line := link.read_line(0.1):
                yield line
