"""What a network has answered so far."""

import csv
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nnbake.apps.activity.front_end import Layout
from nnbake.common.errors import BadInput
from nnbake.data.pixels import Crop
from nnbake.data.scores import Confusion
from nnbake.gui.drawing import traces

UNKNOWN = -1
KEPT_IN_FULL = 50  # of the latest results, and of the latest wrong ones
MAX_RESULTS = 1_000_000
MAX_SCORES = 1 << 27


@dataclass(slots=True)
class Result:
    name: str
    truth: int
    predicted: int
    scores: np.ndarray
    board: str
    cycles: int | None  # None in a firmware with no timer
    counts: str  # what the cycles are
    milliseconds: float | None
    agrees: bool | None  # with the interpreter; None without the model's file

    @property
    def right(self) -> bool | None:
        return None if self.truth == UNKNOWN else self.truth == self.predicted

    @property
    def faulty(self) -> bool:
        return self.right is False or self.agrees is False


@dataclass(eq=False)
class Detail:
    """A result with its input and its picture, which are too large to keep for every result."""

    key: str  # never reused, so a browser may cache its picture
    result: Result
    seen: np.ndarray  # the first input, as sent to the board
    frame: bytes | None  # the picture's own file
    crop: Crop | None  # where in the picture the input was cut from
    saved: Path | None = None


@dataclass(frozen=True)
class Recording:
    """A recording's signals, and the answers to its windows so far."""

    name: str
    layout: Layout
    seconds: float
    signals: dict[str, list[str]]  # traces, by the signal's name
    answers: list[Result] = field(default_factory=list)

    @staticmethod
    def of(name: str, layout: Layout, counts: np.ndarray) -> "Recording":
        signals = {signal.sensor or signal.channels[0]: traces(counts[:, at]) for signal, at in layout.columns()}
        return Recording(name, layout, len(counts) / layout.rate, signals)

    def window_end(self, number: int) -> float:
        return (self.layout.window + number * self.layout.hop) / self.layout.rate

    def stretches(self) -> Iterator[tuple[Result, float, float]]:
        """Each run of equal answers, from and to which second. An answer covers the hop that completed its window."""
        done = 0
        for _, run in itertools.groupby(self.answers, lambda result: result.predicted):
            first, *rest = run
            yield first, self.window_end(done - 1), self.window_end(done + len(rest))
            done += 1 + len(rest)


class Results:
    def __init__(self) -> None:
        self.all: list[Result] = []
        self.latest: deque[Detail] = deque(maxlen=KEPT_IN_FULL)
        self.latest_wrong: deque[Detail] = deque(maxlen=KEPT_IN_FULL)
        self.chosen: Detail | None = None  # None follows the latest
        self.recording: Recording | None = None  # if the last upload was one
        self.agrees: Counter[bool | None] = Counter()
        self._pairs: Counter[tuple[int, int]] = Counter()

    def add(self, detail: Detail) -> None:
        result = detail.result
        if len(self.all) >= min(MAX_RESULTS, MAX_SCORES // result.scores.size):
            raise BadInput(f"the page keeps {len(self.all):,} results of this network: export them, then clear them")
        self.all.append(result)
        self.latest.appendleft(detail)
        if result.faulty:
            self.latest_wrong.appendleft(detail)
        self.agrees[result.agrees] += 1
        self._pairs[result.truth, result.predicted] += 1

    def relabel(self, detail: Detail, truth: int) -> None:
        result = detail.result
        self._pairs[result.truth, result.predicted] -= 1
        self._pairs[truth, result.predicted] += 1
        result.truth = truth
        if result.faulty and detail not in self.latest_wrong:
            self.latest_wrong.appendleft(detail)

    @property
    def mistakes(self) -> list[Detail]:
        """The latest wrong results, without those that a new label has put right."""
        return [detail for detail in self.latest_wrong if detail.result.faulty]

    @property
    def displayed(self) -> Detail | None:
        return self.chosen or next(iter(self.latest), None)

    def find(self, key: str) -> Detail:
        for detail in (self.chosen, *self.latest, *self.latest_wrong):
            if detail and detail.key == key:
                return detail
        raise BadInput(f"that sample is gone: the page keeps the last {KEPT_IN_FULL}, and as many wrong ones")

    def confusion(self, classes: Sequence[str]) -> Confusion:
        matrix = np.zeros((len(classes), len(classes)), np.int64)
        for (truth, predicted), count in self._pairs.items():
            if truth != UNKNOWN:
                matrix[truth, predicted] = count
        return Confusion(matrix, tuple(classes))

    def as_csv(self, classes: Sequence[str]) -> bytes:
        """Return all the results as CSV, with the byte-order mark that spreadsheets need to read UTF-8."""
        file, words = io.StringIO(), {True: "yes", False: "no", None: ""}
        labels = [*map(_as_text, classes), ""]  # the last is UNKNOWN's
        scored = classes[-self.all[0].scores.size :] if self.all else classes
        writer = csv.writer(file)
        fixed = ["sample", "truth", "predicted", "correct", "matches_interpreter", "board", "milliseconds", "cycles"]
        writer.writerow([*fixed, "cycles_are", *(f"score {name}" for name in scored)])
        for each in self.all:
            answer = [labels[each.truth], labels[each.predicted], words[each.right], words[each.agrees]]
            time = ["" if each.milliseconds is None else f"{each.milliseconds:.4f}", each.cycles, each.counts]
            scores = (f"{score:.6g}" for score in each.scores.tolist())
            writer.writerow([_as_text(each.name), *answer, _as_text(each.board), *time, *scores])
        return file.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts as a formula does, also where its locale splits on ; or tabs."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell)
