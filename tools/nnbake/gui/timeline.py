"""A recording's signals over time, and the answers to its windows."""

from dataclasses import dataclass, field

import numpy as np

from nnbake.apps.activity.front_end import Layout
from nnbake.apps.activity.recordings.reading import Timed
from nnbake.gui.drawing import traces
from nnbake.gui.results import Result


@dataclass
class Segment:
    """A run of equal answers, in seconds."""

    result: Result  # the first of them
    start: float
    end: float


@dataclass(frozen=True)
class Recording:
    name: str
    seconds: float
    signals: dict[str, list[str]]  # traces, by the signal's name
    spans: list[tuple[float, float]]  # for each window, the seconds of the hop that completed it
    answers: list[Result] = field(default_factory=list)

    @staticmethod
    def of(name: str, layout: Layout, timed: Timed, window_ends: np.ndarray) -> "Recording":
        """Each window ends before the sample that `window_ends` gives."""
        ends = timed.seconds + 1 / layout.rate  # of each sample
        signals = {
            signal.sensor or signal.channels[0]: traces(timed.counts[:, columns], ends / ends[-1], timed.resumed)
            for signal, columns in layout.columns()
        }
        covered = min(layout.hop, layout.window)
        spans = zip(timed.seconds[window_ends - covered].tolist(), ends[window_ends - 1].tolist(), strict=True)
        return Recording(name, ends[-1], signals, list(spans))

    @property
    def true_classes(self) -> set[int]:
        return {answer.true_class for answer in self.answers}

    def segments(self) -> list[Segment]:
        found: list[Segment] = []
        for result, (start, end) in zip(self.answers, self.spans, strict=False):
            last = found[-1] if found else None
            alike = last and (last.result.predicted, last.result.right) == (result.predicted, result.right)
            if last and alike and start - last.end < (end - start) / 10:  # Anything longer lying between is a pause.
                last.end = end
            else:
                found.append(Segment(result, start, end))
        return found
