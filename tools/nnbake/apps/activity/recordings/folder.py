"""A folder of recordings, each with its class and subject: from its path, or from columns of a CSV file."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path

import numpy as np
from pydantic import field_validator

from nnbake.apps.activity.front_end import Layout
from nnbake.apps.activity.recordings.reading import SUFFIXES, Timed, checked_counts, read_timed, table_values
from nnbake.common import schema
from nnbake.common.errors import BadInput
from nnbake.common.progress import track
from nnbake.data.names import class_number, folded
from nnbake.data.table import Table, read_table

# A label is as long as possible, but stops before a number that stands apart, as in walk_2, where the pattern allows.
_ANY_LABEL = r"(?:(?![\W_]\d)[^/])+|[^/]+"


class Naming(schema.Table):
    names: str = "{subject}_{label}"  # the end of each path, without its suffix; * stands for anything
    label_column: str | None = None  # of a CSV file, in place of {label}
    subject_column: str | None = None
    subjects: tuple[str, ...] = ()  # patterns of subjects' names that would otherwise leave the label in doubt
    ignore: tuple[str, ...] = ()  # patterns of file names, and of labels in a column

    @field_validator("names")
    @classmethod
    def _known_fields(cls, names: str) -> str:
        fields = re.findall(r"\{(.*?)\}", names)
        if not set(fields) <= {"subject", "label"} or len(set(fields)) < len(fields) or names.count("*") > 3:
            raise ValueError("it may hold {subject} and {label} once each, and * up to three times")
        return names


def matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(folded(name), folded(pattern)) for pattern in patterns)


@dataclass(frozen=True)
class Recording:
    """Samples of one subject and class, with no pause among them."""

    subject: str
    label: int  # position among the classes, if there are any
    counts: np.ndarray
    answers: np.ndarray  # for regression: a row for each sample, and a column for each number


def read_folder(
    folder: Path, layout: Layout, naming: Naming, classes: Sequence[str], answers: Sequence[str] = ()
) -> list[Recording]:
    """A file that names no subject counts as a subject of its own. `answers` are the columns of numbers to predict."""
    if classes and not naming.label_column and "{label}" not in naming.names:
        raise BadInput("the recipe must say where the classes are: put {label} in data.names, or set data.label_column")
    recordings: list[Recording] = []
    for path, (subject, label) in track(_named(folder, naming, classes).items(), "Reading recordings"):
        if naming.label_column or naming.subject_column:
            recordings += _by_columns(read_table(path), layout, naming, classes, answers, subject, label)
        else:
            number = class_number(label, classes, path.name) if classes else 0
            timed, _ = read_timed(path, layout, answers)
            recordings += _between_pauses(timed, subject, number)
    return recordings


def _named(folder: Path, naming: Naming, classes: Sequence[str]) -> dict[Path, tuple[str, str]]:
    """Each file's subject and label, as its path gives them."""
    pattern, named = names_pattern(naming.names, classes), {}
    for path, name in recording_files(folder, naming.ignore).items():
        if not (match := pattern.search(folded(name))):
            among = f", with a label among {', '.join(classes)}" if classes else ""
            raise BadInput(
                f"{name}{path.suffix} does not match the recipe's names, {naming.names}{among}. "
                "Rename it, change data.names, or list it in data.ignore."
            )
        named[path] = match.groupdict().get("subject", folded(name)), match.groupdict().get("label", "")
    # In s1_no_run, "no" may belong to the label. It is the subject's if s1_no has other classes, and there is no s1.
    between = re.search(r"\}([^/*{]+)\{", naming.names)
    class_counts = Counter(subject for subject, _ in set(named.values()))
    for path, (subject, label) in named.items():
        if between and (mark := folded(between[1])) in subject and not matches(subject, naming.subjects):
            shorter = {subject.rpartition(mark)[0], subject.partition(mark)[2]}
            if class_counts[subject] < 2 or shorter & class_counts.keys():
                raise BadInput(
                    f"{path.name} could be {label!r} by the subject {subject!r}, or have a longer label. "
                    "Add that label to the classes, the file to data.ignore, or the subject to data.subjects."
                )
    return named


def recording_files(folder: Path, ignore: Sequence[str]) -> dict[Path, str]:
    """Each recording's file, and its path within the folder without the suffix. `folder` may be the only file."""
    if not folder.is_dir():
        return {folder: folder.stem}
    found = [
        path
        for path in sorted(folder.rglob("*"), key=lambda path: str(path).casefold())
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith((".", "__MACOSX", "~$")) for part in path.relative_to(folder).parts)
        and not (matches(path.name, ignore) or matches(path.stem, ignore))
    ]
    if not found:
        raise BadInput(f"{folder} holds no recordings ({', '.join(SUFFIXES)} files)")
    return {path: path.relative_to(folder).with_suffix("").as_posix() for path in found}


def names_pattern(names: str, classes: Sequence[str]) -> re.Pattern[str]:
    """Compile `data.names` to find the subject and the label in a folded path. Without classes, any label matches."""
    labels = "|".join(re.escape(folded(name)) for name in sorted(classes, key=len, reverse=True)) or _ANY_LABEL
    meanings = {"{subject}": "(?P<subject>[^/]+?)", "{label}": f"(?P<label>{labels})", "*": "[^/]*"}
    pieces = re.split(r"(\{subject\}|\{label\}|\*)", names)
    return re.compile("(?:^|/)" + "".join(meanings.get(piece, re.escape(folded(piece))) for piece in pieces) + "$")


def _between_pauses(timed: Timed, subject: str, label: int) -> list[Recording]:
    return [Recording(subject, label, timed.counts[each], timed.answers[each]) for each in timed.stretches()]


def _by_columns(
    table: Table,
    layout: Layout,
    naming: Naming,
    classes: Sequence[str],
    answers: Sequence[str],
    subject: str,
    label: str,
) -> Iterator[Recording]:
    """A recording for each run of rows with one subject and label. Rows without a label are left out."""
    values, times = table_values(table, [*layout.channels, *answers])
    subjects, labels = column_texts(table, naming.subject_column), column_texts(table, naming.label_column)
    subjects, labels = subjects or [subject] * len(values), labels or [label] * len(values)
    end = 0
    for (who, what), rows in groupby(zip(map(folded, subjects), map(folded, labels), strict=True)):
        start, end = end, end + sum(1 for _ in rows)
        place = f"{table.name}, from line {table.lines[start]}"
        if (what or not classes) and not matches(what, naming.ignore):
            if not who:
                raise BadInput(f"{place}: the subject is missing.")
            number = class_number(labels[start], classes, place) if classes else 0
            if end - start < layout.window:  # A few rows say nothing about their unit, so they are only counted.
                yield Recording(who, number, np.empty((0, 0)), np.empty((0, 0)))
            else:
                timed = checked_counts(values[start:end], times[start:end], layout, place)
                yield from _between_pauses(timed, who, number)


def column_texts(table: Table, heading: str | None) -> list[str]:
    """The cells under a heading, if one is given."""
    if heading is None:
        return []
    if (column := table.find(heading)) is None:
        raise BadInput(f"{table.name} has no column named {heading}.")
    return table.texts(column)
