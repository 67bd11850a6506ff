"""A first recipe for a folder of recordings."""

import re
from pathlib import Path
from statistics import median
from typing import Any

from pydantic import ValidationError

from nnbake.apps.activity.recordings.folder import Naming, matches, names_pattern, recording_files
from nnbake.common.errors import BadInput
from nnbake.common.progress import track
from nnbake.common.schema import explain
from nnbake.data.names import distinct, folded, listed
from nnbake.train.starter import naming, signals, survey
from nnbake.train.starter.draft import MOST_CLASSES, Answers, Draft, checked, head

OPTIONS = ("names", "label_column", "subject_column", "ignore", "channels", "rate", "unit")

_MOTION_RATE = 25  # Hz: enough for the body's movements
_HIGHEST_MOTION_RATE = 500  # whoever records faster than this is after vibration
_LENGTHS = (128, 96, 64, 48, 32, 24, 16)  # rows of the input: the first that the recordings are long enough for
_FILTERS, _KERNEL = (24, 32, 48, 56), 5


def draft(source: Path, answers: Answers) -> Draft:
    paths, notes = recording_files(source, answers.ignore), list[str]()
    label_column, subject_column = survey.text_columns(next(iter(paths)), answers)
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

    files = [survey.read_file(path, label_column, subject_column) for path in track(paths, "Looking at the recordings")]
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
    channels = survey.choose_channels(files, answers, [label_column or "", subject_column or ""], notes)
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
    windows = _windows(
        rate, moves, survey.usual_length(files, [part.get("label", "") for part in parts], classes, rate)
    )
    data = {"names": names, "label_column": label_column, "subject_column": subject_column, "ignore": answers.ignore}
    if "{subject}" in names and any(re.search(r"[\W_]", subject) for subject in subjects) and not answers.names:
        data["subjects"] = ("*",)
    facts = {
        "Names": names + "".join(f", {key.replace('_', ' ')} {data[key]}" for key in data if "_" in key and data[key]),
        "Rate": f"{rate:g} Hz; a window of {windows['window'] / rate:.3g} s every {windows['hop'] / rate:.3g} s",
        "Signals": "; ".join(map(_summary, described)),
    }
    heads = [head("activity", classes)] if classes else []
    return checked(
        "recordings.toml.j2",
        source,
        facts,
        notes,
        heads=heads + [head(title) for title in answers.predict],
        naming={key: value for key, value in data.items() if value},
        rate=rate,
        signals=described,
        moves=moves,
        regresses=bool(answers.predict),
        test=0.2 if len(subjects) > 1 else 0,
        **windows,
    )


def _windows(rate: float, moves: bool, available: float) -> dict[str, Any]:
    """Choose the window, and convolutions whose strides divide its hop, so that `--hop` can reuse their rows."""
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
