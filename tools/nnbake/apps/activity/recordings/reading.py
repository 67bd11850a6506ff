"""Recordings of signals, as WFDB records or CSV files, read as the counts that a front end takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from nnbake.apps.activity.front_end import Layout, to_counts
from nnbake.apps.activity.front_end.description import UNITS_PER_G
from nnbake.apps.activity.recordings.clock import LONGEST_GAP, pauses, read_times, runs_backwards, usual_step
from nnbake.apps.activity.recordings.wfdb_records import read_wfdb
from nnbake.common.errors import BadInput
from nnbake.data.table import Table, read_table

SUFFIXES = (".hea", ".csv", ".tsv")
_MOST_CLIPPED = 0.02
_RATE_TOLERANCE = 0.05
_MOST_MISSING = 0.05


@dataclass(frozen=True)
class Timed:
    """A recording's samples, oldest first, and where each lies in its file and in time."""

    counts: np.ndarray  # int16 (samples, channels)
    answers: np.ndarray  # the further columns that were asked for, with NaN where they are empty
    rows: np.ndarray
    seconds: np.ndarray  # since the oldest row
    resumed: np.ndarray  # the numbers of the samples that follow a pause in the file's times

    def stretches(self) -> list[slice]:
        """The runs of samples between the pauses. A front end starts afresh on each, so that no window spans a gap."""
        return [slice(*edges) for edges in pairwise([0, *self.resumed.tolist(), len(self.counts)])]

    def stretches_of_a_window(self, window: int, name: str) -> list[slice]:
        """The stretches that are long enough for a window. There must be one."""
        longest = max(stretch.stop - stretch.start for stretch in self.stretches())
        if longest < window:
            unbroken = " without a pause" if len(self.resumed) else ""
            raise BadInput(f"{name} has {longest:,} samples{unbroken}, and a window takes {window:,}")
        return [stretch for stretch in self.stretches() if stretch.stop - stretch.start >= window]

    def notes(self, name: str) -> list[str]:
        count = "a pause" if len(self.resumed) == 1 else f"{len(self.resumed):,} pauses"
        return [f"the times in {name} show {count}; no window spans one"] if len(self.resumed) else []


def read_timed(path: Path, layout: Layout, answers: Sequence[str] = ()) -> tuple[Timed, Table | None]:
    """Read a recording with its times and the columns that `answers` names. A CSV file's table comes too."""
    if path.suffix.lower() in (".hea", ".dat") or (not path.exists() and Path(f"{path}.hea").is_file()):
        header = path.with_suffix(".hea") if path.suffix.lower() == ".dat" else path
        return checked_counts(*_wfdb_values(header, [*layout.channels, *answers]), layout, path.name), None
    table = read_table(path)
    return checked_counts(*table_values(table, [*layout.channels, *answers]), layout, path.name), table


def table_values(table: Table, channels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """These channels, with NaN for empty cells, and each row's time."""
    if table.header is None:
        raise BadInput(f"{table.name} has no header row. It needs columns named {', '.join(channels)}.")
    return table.numbers(_positions(table.header, channels, table.name), gaps=True), read_times(table)


def checked_counts(values: np.ndarray, times: np.ndarray, layout: Layout, name: str) -> Timed:
    """Turn the layout's channels into counts, and hand on any further columns beside them.

    Another rate or unit than the layout's is refused: it would give wrong classes.
    """
    period, lost = _pace(times, layout, name)
    order = np.arange(len(values))
    order = order[::-1] if runs_backwards(times) else order
    kept, values = _without_gaps(values[order], layout, name)
    for signal, columns in layout.columns():
        part = values[:, columns]
        if (np.abs(part) > signal.range).mean() > _MOST_CLIPPED:
            raise BadInput(
                f"{name}: {', '.join(signal.channels)} reach {np.abs(part).max():.4g}, "
                f"and the recipe's range for them is {signal.range:g}. Check the unit, or raise the range."
            )
        if signal.sensor == "accelerometer" and signal.unit:
            gravity = np.median(np.linalg.norm(part, axis=1)) / UNITS_PER_G[signal.unit]
            if not 0.3 < gravity < 4:
                raise BadInput(
                    f"{name}: read as {signal.unit}, the usual acceleration is {gravity:.2g} g, and a worn sensor "
                    "shows about 1 g. Correct the recipe's unit or, if gravity was taken out, remove its sensor."
                )
    channels, answers = np.hsplit(values, [len(layout.channels)])
    seconds = kept * period + np.cumsum(lost)[kept]
    resumed = 1 + np.flatnonzero(lost[kept[1:]] > LONGEST_GAP)
    return Timed(to_counts(layout, channels), answers, order[kept], seconds, resumed)


def window_means(answers: np.ndarray, starts: np.ndarray, window: int) -> np.ndarray:
    """Return each answer's mean over each window. Empty cells do not count, and a window with no value gets NaN."""
    answers = np.pad(answers, [(1, 0), (0, 0)])
    totals, known = np.nancumsum(answers, axis=0), np.cumsum(~np.isnan(answers), axis=0)
    counts = known[starts + window] - known[starts]
    return (totals[starts + window] - totals[starts]) / np.where(counts, counts, np.nan)


def _wfdb_values(path: Path, channels: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    record = read_wfdb(path)
    positions = _positions([name or "" for name in record.sig_name or ()], channels, path.name)
    return record.p_signal[:, positions], np.arange(record.sig_len) / record.fs


def _positions(names: Sequence[str], channels: Sequence[str], file: str) -> list[int]:
    present = [name.casefold() for name in names]
    for channel in channels:
        if (count := present.count(channel.casefold())) != 1:
            found = "several channels" if count else "no channel"
            raise BadInput(f"{file} has {found} named {channel}: it has {', '.join(names[:30])}.")
    return [present.index(channel.casefold()) for channel in channels]


def _pace(times: np.ndarray, layout: Layout, name: str) -> tuple[float, np.ndarray]:
    """Check that the times show the layout's rate. Return the seconds between rows, and those of the `pauses`."""
    if step := usual_step(times):
        # The times may be in seconds, ms, us or ns: the unit is the one that comes nearest to the layout's rate.
        units_per_second = 1000.0 ** round(np.log(step * layout.rate) / np.log(1000))
        rate = units_per_second / step
        if abs(rate / layout.rate - 1) > _RATE_TOLERANCE:
            raise BadInput(f"{name}: its times show {rate:.4g} samples a second; the recipe's rate is {layout.rate:g}.")
        return 1 / rate, pauses(times) / units_per_second
    return 1 / layout.rate, np.zeros(len(times))


def _without_gaps(values: np.ndarray, layout: Layout, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that are kept, and their values.

    Incomplete rows are cut from both ends. Short gaps between are interpolated, as dropping rows would speed time up.
    """
    known = [np.flatnonzero(np.isfinite(column)) for column in values.T[: len(layout.channels)]]
    for channel, rows in zip(layout.channels, known, strict=True):
        if not len(rows):
            raise BadInput(f"{name}: {channel} has no valid sample.")
        gaps = np.diff(rows, prepend=rows[0] - 1) - 1
        if gaps.max() > max(1, LONGEST_GAP * layout.rate) or gaps.sum() > max(1, _MOST_MISSING * len(values)):
            raise BadInput(
                f"{name}: {channel} is empty in {gaps.sum():,} of {len(values):,} samples, {gaps.max():,} in a row "
                f"before sample {rows[gaps.argmax()] + 1:,}. Resample it to {layout.rate:g} Hz, or part the file there."
            )
    kept = np.arange(max(rows[0] for rows in known), min(rows[-1] for rows in known) + 1)
    if not len(kept):
        raise BadInput(f"{name}: no row has a value for every one of {', '.join(layout.channels)}.")
    bridged = [np.interp(kept, rows, values[rows, column]) for column, rows in enumerate(known)]
    return kept, np.column_stack([*bridged, values[kept, len(known) :]])
