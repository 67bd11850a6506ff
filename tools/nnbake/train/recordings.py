"""Recordings as training data: each window is an example, and each subject a group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnbake.apps.activity.front_end import FrontEnd, Layout, arithmetic
from nnbake.apps.activity.recordings.folder import Naming, Recording, read_folder
from nnbake.apps.activity.recordings.reading import window_means
from nnbake.common.errors import BadInput
from nnbake.data.names import folded
from nnbake.ir import Quantization
from nnbake.train.dataset import Dataset, DataTable, Feed, labels_of_numbers
from nnbake.train.heads import Head
from nnbake.train.signal_augment import Augment, varied_windows
from nnbake.train.signal_fit import design_taps, fit_front_end, untrained_front_end

_SCALE = 1 / 32  # the front end fills int8, and networks learn best from inputs of a few units


class RecordingsTable(DataTable, Layout, Naming):
    input_type = "int8"
    input_quantization = Quantization.of(_SCALE)

    augment: Augment | None = None

    @property
    def layout(self) -> Layout:
        return Layout.model_validate(self.model_dump(include=set(Layout.model_fields)))

    def input_shape(self) -> tuple[int, ...]:
        return self.output_shape

    def untrained_metadata(self) -> dict[str, bytes]:
        return untrained_front_end(self.layout).metadata()

    def load(self, source: Path | None, heads: Sequence[Head]) -> Dataset:
        if source is None:
            raise BadInput("give the recordings with --data DIR; `nnbake fetch wrist -o DIR` gets PhysioNet's")
        classes, regressions = [head.classes for head in heads if head.classes], [h for h in heads if h.regresses]
        if len(classes) > 1:
            raise BadInput("a recording has one label, so its recipe can have only one head with classes")
        columns = [head.column or head.name for head in regressions]
        if given := set(map(folded, columns)) & set(map(folded, self.channels)):
            raise BadInput(f"{min(given)} is both an answer and one of the signals, which would give that answer away")
        everything = read_folder(source, self, self, classes[0] if classes else (), columns)
        recordings = [recording for recording in everything if len(recording.counts) >= self.window]
        if not recordings:
            raise BadInput(f"no recording in {source} is as long as the window, {self.window} samples")
        taps = [design_taps(self, signal) for signal in self.signals]
        streams = [arithmetic.filtered(self, taps, recording.counts) for recording in recordings]
        starts = [arithmetic.window_starts(self, len(recording.counts)) for recording in recordings]
        origin = np.repeat(np.arange(len(recordings)), [len(each) for each in starts])
        edges = np.cumsum([0, *map(len, streams)])
        subjects = [recording.subject for recording in recordings]
        summary = f"{len(recordings)} recordings of {len(set(subjects))} subjects, {len(origin):,} windows"
        if len(recordings) < len(everything):
            summary += f"; {len(everything) - len(recordings)} more are shorter than a window"
        means = np.concatenate([self._window_means(recording) for recording in recordings])
        numbers = {head.name: column for head, column in zip(regressions, means.T, strict=True)}
        labels = np.array([recording.label for recording in recordings])[origin]
        return _Windows(
            labels=np.stack([labels_of_numbers(numbers[h.name]) if h.regresses else labels for h in heads], axis=1),
            numbers=numbers,
            groups=np.array(subjects)[origin],
            summary=summary,
            table=self,
            stream=np.concatenate(streams),
            starts=np.concatenate(starts) + edges[origin],
            bounds=np.stack([edges[origin], edges[origin + 1]], axis=1),
        )

    def _window_means(self, recording: Recording) -> np.ndarray:
        starts = arithmetic.window_starts(self, len(recording.counts)) * self.decimate
        return window_means(recording.answers, starts, self.window)


@dataclass
class _Windows(Dataset):
    table: RecordingsTable
    stream: np.ndarray  # the filtered recordings, end to end
    starts: np.ndarray
    bounds: np.ndarray  # of each window's recording in the stream

    def feed(self, training: np.ndarray) -> Feed:
        return _WindowFeed(self, fit_front_end(self.table.layout, self.stream, self.starts[training]))

    def stored_feed(self, metadata: Mapping[str, bytes]) -> Feed:
        front_end = FrontEnd.of_model(metadata)
        if front_end is None or _without_names(front_end.layout) != _without_names(self.table.layout):
            raise BadInput("the model was not trained with this recipe's rate, window and signals")
        return _WindowFeed(self, front_end)


def _without_names(layout: Layout) -> tuple:
    """Return what must agree with the model's layout. The channels' names and the smoothing may differ."""
    return layout.output_shape, layout.model_dump(exclude={"smooth": True, "signals": {"__all__": {"channels"}}})


class _WindowFeed(Feed):
    def __init__(self, windows: _Windows, front_end: FrontEnd) -> None:
        self.windows, self.front_end = windows, front_end
        # Projected windows are small and slow to compute, so they are kept.
        self.projected = self._plain(windows.starts) if front_end.layout.components else None

    def batch(self, examples: np.ndarray, augment: np.random.Generator | None = None) -> np.ndarray:
        data = self.windows
        if augment and data.table.augment:
            starts, bounds = data.starts[examples], data.bounds[examples]
            varied = varied_windows(data.table.augment, data.table, data.stream, starts, bounds, augment)
            inputs = arithmetic.features(self.front_end, varied)
        else:
            inputs = self._plain(data.starts[examples]) if self.projected is None else self.projected[examples]
        return inputs * np.float32(_SCALE)

    def metadata(self) -> dict[str, bytes]:
        return self.front_end.metadata()

    def _plain(self, starts: np.ndarray) -> np.ndarray:
        batches = arithmetic.window_batches(self.front_end.layout, self.windows.stream, starts)
        return np.concatenate([arithmetic.features(self.front_end, windows) for windows in batches])
