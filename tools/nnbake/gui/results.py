"""What a network has answered so far."""

import secrets
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.names import folded
from nnbake.data.pixels import Crop
from nnbake.data.scores import Confusion
from nnbake.gui.input_store import InputStore

UNKNOWN = -1
MAX_RESULTS = 1_000_000
MAX_SCORES = 1 << 27
_MOST_NOTES = 20

Truth = int | str | None  # a class as the file or the user gave it: by its number, or by its name


@dataclass(frozen=True)
class Setup:
    """Where results come from. Time and agreement with the interpreter say nothing of another board or build."""

    board: str
    build_id: str
    counts: str  # what the cycles are


@dataclass(slots=True, eq=False)
class Result:
    name: str
    truth: Truth
    target: np.ndarray | None  # what a regression should give
    predicted: int
    scores: np.ndarray
    setup: Setup
    cycles: int | None  # None in a firmware with no timer
    milliseconds: float | None
    agrees: bool | None  # with the interpreter; None if that cannot be told, as without the model's file
    crop: Crop | None  # where in its picture the input was cut from
    number: int = 0  # among the network's results
    true_class: int = UNKNOWN  # where the truth stands among the classes as they are named now
    saved: Path | None = None

    @property
    def right(self) -> bool | None:
        return None if self.true_class == UNKNOWN else self.true_class == self.predicted

    @property
    def faulty(self) -> bool:
        return self.right is False or self.agrees is False

    @property
    def errors(self) -> np.ndarray | None:
        """How far each value is from its target. A target that is NaN or infinite is missing."""
        known = self.target is not None and np.isfinite(self.target).all()
        return np.abs(self.scores - self.target) if known else None

    def truth_among(self, classes: Sequence[str]) -> str:
        return classes[self.truth] if isinstance(self.truth, int) else self.truth or ""


@dataclass
class Deviation:
    """A regression's errors so far."""

    samples: int = 0
    total: float = 0.0  # of each sample's mean
    worst: float = 0.0

    def add(self, errors: np.ndarray) -> None:
        self.samples += 1
        self.total += float(errors.mean())
        self.worst = max(self.worst, float(errors.max()))


class Results:
    def __init__(self) -> None:
        self.all: list[Result] = []
        self.inputs = InputStore()
        self.latest: dict[Setup, Result] = {}
        self.agrees: Counter[tuple[Setup, bool | None]] = Counter()
        self.deviation = Deviation()
        self.regression: bool | None = None  # as the last data with answers showed
        self.notes: deque[str] = deque(maxlen=_MOST_NOTES)  # on what did not run, or ran otherwise than one may think
        self.cut_short = False  # some upload did not run to its end
        self.last_saved: Result | None = None
        self._token = secrets.token_hex(8)
        self.name_classes(())

    def add(self, result: Result, seen: np.ndarray, frame: bytes) -> None:
        if len(self.all) >= min(MAX_RESULTS, MAX_SCORES // result.scores.size) or self.inputs.full:
            raise BadInput(f"the page keeps {len(self.all):,} results of this network: export them, then clear them")
        self.inputs.add(seen, frame)
        result.number = len(self.all)
        self.all.append(result)
        self.latest[result.setup] = result
        self.agrees[result.setup, result.agrees] += 1
        if (errors := result.errors) is not None:
            self.deviation.add(errors)
        self._score(result)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def name_classes(self, names: Sequence[str]) -> None:
        """A truth that came as a name follows that name to its new place, and is not scored if it has none."""
        self._class_numbers = {folded(name): number for number, name in enumerate(names)}
        self._score_all()

    def relabel(self, result: Result, truth: Truth) -> None:
        result.truth = truth
        self._score_all()

    def key(self, result: Result) -> str:
        """No key is ever used again, so a browser may cache a sample's picture under it."""
        return f"{self._token}-{result.number}"

    def find(self, key: str) -> Result:
        token, _, number = key.partition("-")
        if token != self._token or not number.isdecimal() or int(number) >= len(self.all):
            raise BadInput("that sample is gone: the results have been cleared")
        return self.all[int(number)]

    def confusion(self, classes: Sequence[str]) -> Confusion:
        matrix = np.zeros((len(classes), len(classes)), np.int64)
        for (truth, predicted), count in self._pairs.items():
            matrix[truth, predicted] = count
        return Confusion(matrix, tuple(classes))

    def _score_all(self) -> None:
        self.faulty: list[Result] = []
        self.unknown_truths: Counter[str] = Counter()  # the truths that name none of the classes
        self._pairs: Counter[tuple[int, int]] = Counter()
        for result in self.all:
            self._score(result)

    def _score(self, result: Result) -> None:
        if isinstance(result.truth, str):
            result.true_class = self._class_numbers.get(folded(result.truth), UNKNOWN)
            if result.true_class == UNKNOWN:
                self.unknown_truths[result.truth] += 1
        else:
            result.true_class = UNKNOWN if result.truth is None else result.truth
        if result.true_class != UNKNOWN:
            self._pairs[result.true_class, result.predicted] += 1
        if result.faulty:
            self.faulty.append(result)
