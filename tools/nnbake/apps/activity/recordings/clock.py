"""A recording's column of times, which shows its rate and the order of its rows."""

import re

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.table import Table

_UNIT = r"(milli|micro|nano)(s|seconds)|secs?|seconds|[mµμun]s(ec)?"
_WORD = rf"t|ts|time|datetime|epoch|unix|utc|elapsed|{_UNIT}"
_HEADING = re.compile(rf"(({_WORD})[\W_]*){{1,3}}(s\W*)?|.*time_?stamp.*|.*time[\W_]+(s|{_UNIT})\W*", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d):(\d\d)[.,]?(\d*)")  # a date adds nothing to the steps between rows
LONGEST_GAP = 0.2  # seconds without samples that a window may span
_PAUSE_TICKS = 3  # a step of the clock that is this many times its usual one is a pause


def read_times(table: Table) -> np.ndarray:
    """Return each row's time by the finest of the table's clocks, in that clock's unit. With no clock, all are NaN."""
    clocks, unread = [], None
    for column, (heading, cell) in enumerate(zip(table.header or (), table.first_row, strict=False)):
        try:
            if _TIME_OF_DAY.search(cell):
                clocks.append(np.fromiter(map(_seconds, table.cells(column)), float))
            elif is_clock(heading):
                clocks.append(table.numbers([column], gaps=True)[:, 0])
        except BadInput as error:
            unread = f"{error} To check the rate, the times in {table.name} must be numbers or hold hh:mm:ss."
    if unread and not clocks:
        raise BadInput(unread)
    return max(clocks, key=lambda times: len(np.unique(times)), default=np.full(len(table.lines), np.nan))


def usual_step(times: np.ndarray) -> float | None:
    """The time from one row to the next, in the clock's unit and in either direction, if the clock shows it."""
    steps = _steps(times)
    ticks = np.flatnonzero(steps)  # a coarse clock gives several rows the same time
    lengths, rows = steps[ticks[1:]], np.diff(ticks)
    if not (lengths > 0).any():
        return None
    usual = (lengths > 0) & (lengths < _PAUSE_TICKS * np.median(lengths[lengths > 0]))  # not a pause or a restart
    return float(lengths[usual].sum() / rows[usual].sum())


def pauses(times: np.ndarray) -> np.ndarray:
    """Return the length of the pause before each row, oldest first. The clock must have a `usual_step`."""
    steps, lost = _steps(times), np.zeros(len(times))
    tick = np.median(steps[steps > 0])
    timed = np.flatnonzero(np.isfinite(times[::-1] if runs_backwards(times) else times))
    lost[timed[1:]] = np.where(steps < _PAUSE_TICKS * tick, 0, steps - tick)
    return lost


def _steps(times: np.ndarray) -> np.ndarray:
    steps = np.diff(times[np.isfinite(times)])
    return -steps[::-1] if runs_backwards(times) else steps


def runs_backwards(times: np.ndarray) -> bool:
    steps = np.diff(times[np.isfinite(times)])
    return bool((steps < 0).sum() > (steps > 0).sum())


def is_clock(heading: str) -> bool:
    return _HEADING.fullmatch(heading) is not None


def _seconds(cell: str) -> float:
    if time := _TIME_OF_DAY.search(cell):
        return int(time[1]) * 3600 + int(time[2]) * 60 + float(f"{time[3]}.{time[4]}")
    if cell.strip():
        raise BadInput(f"{cell[:40]!r} is not a time.")
    return np.nan
