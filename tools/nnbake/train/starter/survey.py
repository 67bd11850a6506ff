"""A first look at each recording: its columns, which of them are the signals, and how long it runs unbroken."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from nnbake.apps.activity.recordings.clock import LONGEST_GAP, is_clock, pauses, read_times, runs_backwards, usual_step
from nnbake.apps.activity.recordings.folder import column_texts
from nnbake.apps.activity.recordings.reading import table_values
from nnbake.apps.activity.recordings.wfdb_records import read_wfdb
from nnbake.common.errors import BadInput
from nnbake.data.names import folded, listed
from nnbake.data.table import read_table
from nnbake.train.starter import signals
from nnbake.train.starter.draft import Answers, Question

_LABEL_HEADING = re.compile(r"(label|class|activity|act|gesture|exercise|action|target)([ _]?(id|name|label))?")
_SUBJECT_HEADING = re.compile(r"(subject|user|person|participant|volunteer|wearer)([ _]?(id|name))?")
_COUNTER_HEADING = re.compile(r"|#|n|no\.?|id|index|idx|row|sample|seq|frame|trial|session|unnamed: 0")


@dataclass(frozen=True)
class File:
    path: Path
    headings: list[str]
    values: dict[str, np.ndarray]  # the columns of numbers, by folded heading
    step: float | None  # of its clock
    clocks: list[str]
    labels: list[str]  # for each row, if a column holds them
    subjects: set[str]
    skipped: np.ndarray  # for each row, how many rows a pause before it would have held


def text_columns(path: Path, answers: Answers) -> tuple[str | None, str | None]:
    """Find the columns of the class and of the subject, unless the user's pattern takes them from the path."""
    headings = () if path.suffix.lower() == ".hea" else read_table(path).header or ()

    def find(role: str, given: str | None, spelling: re.Pattern[str]) -> str | None:
        if given or f"{{{role}}}" in (answers.names or "") or (role == "label" and answers.predict):
            return given
        found = [heading for heading in headings if spelling.fullmatch(heading.casefold())]
        if len(found) > 1:
            raise Question(f"Which column of {path.name} holds the {role}?", f"{role}_column", *found)
        return found[0] if found else None

    return (
        find("label", answers.label_column, _LABEL_HEADING),
        find("subject", answers.subject_column, _SUBJECT_HEADING),
    )


def read_file(path: Path, label_column: str | None, subject_column: str | None) -> File:
    if path.suffix.lower() == ".hea":
        record = read_wfdb(path)
        headings = [name or "" for name in record.sig_name or ()]
        values = {name.casefold(): record.p_signal[:, number] for number, name in enumerate(headings)}
        return File(path, headings, values, 1 / record.fs, ["seconds"], [], set(), np.zeros(record.sig_len))
    table = read_table(path)
    if table.header is None:
        raise BadInput(f"{path.name} has no header row. Put the columns' names in its first line, as time,ax,ay,az.")
    clocks = [heading for heading in table.header if is_clock(heading)]
    numeric = [column for column, heading in enumerate(table.header) if heading not in clocks]
    try:
        numbers = table.numbers(numeric, gaps=True)
    except BadInput:  # some column is text
        numeric = [column for column in numeric if not table.has_text(column)]
        numbers = table.numbers(numeric, gaps=True) if numeric else np.empty((0, 0))
    values = {table.header[column].casefold(): each for column, each in zip(numeric, numbers.T, strict=True)}
    times, subjects = read_times(table), set(column_texts(table, subject_column))
    step = usual_step(times)
    skipped = pauses(times) / step if step else np.zeros(len(times))
    skipped = skipped[::-1] if runs_backwards(times) else skipped
    return File(path, list(table.header), values, step, clocks, column_texts(table, label_column), subjects, skipped)


def choose_channels(files: Sequence[File], answers: Answers, reserved: Sequence[str], notes: list[str]) -> list[str]:
    """Take the motion sensors alone, as other columns may give the class away. With none, take all that vary."""
    taken = {name.casefold() for name in (*reserved, *answers.predict)}
    offered = [name for name in files[0].headings if name.casefold() not in taken and not is_clock(name)]
    offered = [name for name in offered if not _COUNTER_HEADING.fullmatch(name.casefold())]
    chosen = list(answers.channels) or [
        name for sensor, axes in signals.motion_axes(offered) if sensor for name in axes
    ]
    if not chosen:
        numeric = [name for name in offered if name.casefold() in files[0].values]
        chosen = [name for name in numeric if any(_varies(file.values.get(name.casefold())) for file in files)]
    if not chosen:
        raise Question(f"Which columns of {files[0].path.name} are the signals?", "channels", "ax,ay,az")
    for file in files:
        for name in chosen:
            if name.casefold() not in map(str.casefold, file.headings):
                raise BadInput(f"{file.path.name} has no column {name}. --ignore it, or choose others with --channels.")
            if name.casefold() not in file.values:
                table_values(read_table(file.path), [name])  # this reports the first cell that is no number
                raise BadInput(f"{name} is the clock of {file.path.name}, and cannot be a signal")
    if not answers.channels and (left_out := [name for name in offered if name not in chosen]):
        notes.append(f"These columns are not used: {listed(left_out)}. --channels chooses others.")
    return chosen


def _varies(values: np.ndarray | None) -> bool:
    return values is not None and len(np.unique(values[np.isfinite(values)])) > 1


def usual_length(files: Sequence[File], labels: Sequence[str], classes: Sequence[str], rate: float) -> float:
    """Return a number of samples that most recordings of every class have without a pause."""
    lengths = defaultdict(list)
    for file, label in zip(files, labels, strict=True):
        pauses_so_far = np.cumsum(file.skipped > LONGEST_GAP * rate).tolist()
        for (name, _), run in groupby(zip(file.labels or [label] * len(pauses_so_far), pauses_so_far, strict=True)):
            lengths[folded(name) if classes else ""].append(len(list(run)))
    wanted = set(map(folded, classes or [""]))
    quartiles = [np.percentile(runs, 25, method="higher") for name, runs in lengths.items() if name in wanted]
    return float(min(quartiles, default=0))
