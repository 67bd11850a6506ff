"""A first recipe for a folder of recordings."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from pydantic import ValidationError

from nnbake.apps.activity.recordings.clock import LONGEST_GAP, is_clock, pauses, read_times, runs_backwards, usual_step
from nnbake.apps.activity.recordings.folder import Naming, column_texts, matches, names_pattern, recording_files
from nnbake.apps.activity.recordings.reading import read_wfdb, table_values
from nnbake.common.errors import BadInput
from nnbake.common.progress import track
from nnbake.common.schema import explain
from nnbake.data.names import folded
from nnbake.data.table import read_table
from nnbake.train.starter import naming, signals
from nnbake.train.starter.draft import MOST_CLASSES, Answers, Draft, Question, checked, distinct, head, listed

OPTIONS = ("names", "label_column", "subject_column", "ignore", "channels", "rate", "unit")

_LABEL_HEADING = re.compile(r"(label|class|activity|act|gesture|exercise|action|target)([ _]?(id|name|label))?")
_SUBJECT_HEADING = re.compile(r"(subject|user|person|participant|volunteer|wearer)([ _]?(id|name))?")
_COUNTER_HEADING = re.compile(r"|#|n|no\.?|id|index|idx|row|sample|seq|frame|trial|session|unnamed: 0")

_MOTION_RATE = 25  # Hz: enough for the body's movements
_HIGHEST_MOTION_RATE = 500  # whoever records faster than this is after vibration
_LENGTHS = (128, 96, 64, 48, 32, 24, 16)  # rows of the input: the first that the recordings are long enough for
_FILTERS, _KERNEL = (24, 32, 48, 56), 5


@dataclass(frozen=True)
class _File:
    path: Path
    headings: list[str]
    values: dict[str, np.ndarray]  # the columns of numbers, by folded heading
    step: float | None  # of its clock
    clocks: list[str]
    labels: list[str]  # for each row, if a column holds them
    subjects: set[str]
    skipped: np.ndarray  # for each row, how many rows a pause before it would have held


def draft(source: Path, answers: Answers) -> Draft:
    paths, notes = recording_files(source, answers.ignore), list[str]()
    label_column, subject_column = _text_columns(next(iter(paths)), answers)
    wants_label = not label_column and not answers.predict
    if answers.names:
        try:
            names = Naming(names=answers.names).names
        except ValidationError as error:
            raise BadInput(f"--{explain(error)}") from None
        if wants_label and names.count("{label}") != 1:
            raise BadInput("--names needs one {label}, unless --label-column or --predict says what to learn")
        classes = naming.classes_by_pattern(list(paths.values()), names) if wants_label else []
    elif subject_column and not wants_label:
        names, classes = "*", []
    else:
        names, classes = naming.find_names(list(paths.values()), wants_label)

    files = [_read(path, label_column, subject_column) for path in track(paths, "Looking at the recordings")]
    if label_column:
        found = distinct(label for file in files for label in set(file.labels))
        classes = [label for label in found if not matches(label, answers.ignore)]
    if not answers.predict and not 2 <= len(classes) <= MOST_CLASSES:
        raise BadInput(
            f"training needs 2 to {MOST_CLASSES} classes, and the data shows {len(classes)}: {listed(classes)}. "
            "Say where they are with --names or --label-column, or name a number to learn with --predict."
        )

    steps = [file.step for file in files if file.step]
    rate = answers.rate or signals.rate_of(median(steps) if steps else None, files[0].clocks, files[0].path.name)
    channels = _channels(files, answers, [label_column or "", subject_column or ""], notes)
    described = signals.describe(channels, [file.values for file in files], rate, answers.unit, notes)
    matched = [names_pattern(names, classes if wants_label else ()).search(folded(name)) for name in paths.values()]
    parts = [match.groupdict() if match else {} for match in matched]
    subjects = {part.get("subject", name) for part, name in zip(parts, paths.values(), strict=True)}
    if subject_column:
        subjects = {subject for file in files for subject in file.subjects}
    elif "{subject}" not in names:
        notes.append(
            "No subject was found, so each file counts as one. If a person is in several files, the test figures "
            "will be too high: say where the subject is with --names or --subject-column."
        )
    moves = any(len(signal["channels"]) == 3 for signal in described) and rate <= _HIGHEST_MOTION_RATE
    windows = _windows(rate, moves, _usual_length(files, [part.get("label", "") for part in parts], classes, rate))
    data = {"names": names, "label_column": label_column, "subject_column": subject_column, "ignore": answers.ignore}
    if "{subject}" in names and any(re.search(r"[\W_]", subject) for subject in subjects) and not answers.names:
        data["subjects"] = ("*",)
    facts = {
        "Names": names + "".join(f", {key.replace('_', ' ')} {data[key]}" for key in data if "_" in key and data[key]),
        "Rate": f"{rate:g} Hz; a window of {windows['window'] / rate:.3g} s every {windows['hop'] / rate:.3g} s",
        "Signals": "; ".join(map(_summary, described)),
    }
    return checked(
        "recordings.toml.j2",
        source,
        facts,
        notes,
        heads=[head("activity", classes)] * bool(classes) + [head(title) for title in answers.predict],
        naming={key: value for key, value in data.items() if value},
        rate=rate,
        signals=described,
        moves=moves,
        regresses=bool(answers.predict),
        test=0.2 if len(subjects) > 1 else 0,
        **windows,
    )


def _text_columns(path: Path, answers: Answers) -> tuple[str | None, str | None]:
    """The columns of the class and of the subject, where the user's pattern does not give them already."""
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


def _read(path: Path, label_column: str | None, subject_column: str | None) -> _File:
    if path.suffix.lower() == ".hea":
        record = read_wfdb(path)
        headings = [name or "" for name in record.sig_name or ()]
        values = {name.casefold(): record.p_signal[:, number] for number, name in enumerate(headings)}
        return _File(path, headings, values, 1 / record.fs, ["seconds"], [], set(), np.zeros(record.sig_len))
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
    return _File(path, list(table.header), values, step, clocks, column_texts(table, label_column), subjects, skipped)


def _channels(files: Sequence[_File], answers: Answers, reserved: Sequence[str], notes: list[str]) -> list[str]:
    """The motion sensors if there are any: other columns may well give the class away. Otherwise all that vary."""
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


def _usual_length(files: Sequence[_File], labels: Sequence[str], classes: Sequence[str], rate: float) -> float:
    """Return a number of samples that most recordings of every class have without a pause."""
    lengths = defaultdict(list)
    for file, label in zip(files, labels, strict=True):
        pauses_so_far = np.cumsum(file.skipped > LONGEST_GAP * rate).tolist()
        for (name, _), run in groupby(zip(file.labels or [label] * len(pauses_so_far), pauses_so_far, strict=True)):
            lengths[folded(name) if classes else ""].append(len(list(run)))
    wanted = set(map(folded, classes or [""]))
    quartiles = [np.percentile(runs, 25, method="higher") for name, runs in lengths.items() if name in wanted]
    return float(min(quartiles, default=0))


def _windows(rate: float, moves: bool, available: float) -> dict[str, Any]:
    """The window, and convolutions whose strides divide its hop, so that `--hop` can reuse their rows."""
    decimate = max(1, round(rate / _MOTION_RATE)) if moves else 1
    decimate = max(1, int(min(decimate, available / 64)))
    length = next((each for each in _LENGTHS if each * decimate <= available), None)
    if length is None:
        raise BadInput(f"many recordings have only {available:.0f} samples, and a window takes {_LENGTHS[-1]} or more")
    hop = max(8, length // 32 * 8)
    halvings = 3 if length >= 64 else 2 if length >= 48 else 1 if length >= 24 else 0
    kernel = _KERNEL if length >= 32 else 3
    layers = [(filters, kernel, 2 if number < halvings else 1) for number, filters in enumerate(_FILTERS)]
    return {"window": length * decimate, "hop": hop * decimate, "decimate": decimate, "layers": layers}


def _summary(signal: dict[str, Any]) -> str:
    sensor = f"{signal['sensor']} in {signal['unit']}, " if "sensor" in signal else ""
    return f"{listed(signal['channels'])} ({sensor}range {signal['range']:g})"
