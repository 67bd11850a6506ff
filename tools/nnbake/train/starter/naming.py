"""Finding where the paths of recordings give the class and the subject, as a pattern for `data.names`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from nnbake.apps.activity.recordings.folder import names_pattern
from nnbake.common.errors import BadInput
from nnbake.data.names import distinct, folded, listed
from nnbake.train.starter.draft import Question

_GAP = r"[-_. ()]"
_END = rf"(?={_GAP}|/|$)"
_SUBJECT = r"(?:s|p|u|sub|subj|subject|user|person|participant|proband|volunteer|patient|id)[-_ ]?\d+"
_NUMBER = r"(?:(?:t|r|trial|take|rep|session|rec|recording|day|part)[-_ ]?)?\d+(?:t\d+)?z?"
_TOKEN = re.compile(
    rf"(?P<subject>{_SUBJECT}){_END}|(?P<number>{_NUMBER}){_END}|(?P<word>(?:(?!{_GAP})[^/])+)", re.IGNORECASE
)
_PART = re.compile(r"train(ing)?|test(ing)?|val(id|idation)?", re.IGNORECASE)
_SIDE = re.compile(rf".+({_GAP})(?:left|right)", re.IGNORECASE)


@dataclass
class _Field:
    """A subject's tag, or a run of words or of numbers."""

    kind: str
    before: str  # what parts it from the field before
    text: str


def find_names(paths: Sequence[str], wants_label: bool) -> tuple[str, list[str]]:
    """The pattern that all these paths follow, and their classes if those are wanted."""
    depth = min(path.count("/") for path in paths) + 1
    rows = [_fields("/".join(path.split("/")[-depth:])) for path in paths]
    ending = _without_takes(rows)
    shapes = [tuple((field.kind, field.before) for field in row) for row in rows]
    usual = mode(shapes)
    if odd := [path for path, shape in zip(paths, shapes, strict=True) if shape != usual]:
        raise Question(
            f"{odd[0]} is not named like {paths[shapes.index(usual)]}. Leave it out with --ignore if it is no "
            "recording. Otherwise, where do the names give the class and the subject?",
            "names",
            "{subject}_{label}*",
        )
    columns = [distinct(row[place].text for row in rows) for place in range(len(usual))]
    varying = [place for place, texts in enumerate(columns) if len(texts) > 1 and not all(map(_PART.fullmatch, texts))]
    subjects = [place for place, (kind, _) in enumerate(usual) if kind == "subject"]
    words = [place for place in varying if usual[place][0] == "word"]

    def pattern(label: int | None, subject: int | None, label_as: str = "{label}") -> str:
        """Write the pattern in which these two fields are the label and the subject. Others that vary become *."""
        roles = {label: label_as, subject: "{subject}"}
        first = min((place for place in roles if place is not None), default=len(usual))
        pieces = [
            before + roles.get(place, columns[place][0] if len(columns[place]) == 1 else "*")
            for place, (_, before) in enumerate(usual)
        ]
        # The pattern need only match the end of a path, so the folders above the first role are left out.
        start = max((place for place in range(first + 1) if "/" in "".join(pieces[place : place + 1])), default=0)
        return re.sub(rf"\*({_GAP}*\*)+", "*", "".join(pieces[start:]).lstrip("/") + ending)

    asking = f"Where does a name like {paths[0]} give {'the class and ' if wants_label else ''}the subject?"
    subject = subjects[0] if subjects else None
    if len(subjects) > 1:
        raise Question(asking, "names", *(pattern(words[0] if words else None, each) for each in subjects))
    if not wants_label:
        if subject is None and varying:
            raise Question(f"{asking} Use * if each file is another person.", "names", pattern(None, varying[0]), "*")
        return pattern(None, subject) if subjects else "*", []
    if not words:
        raise Question(
            f"The names, as {paths[0]}, do not show two classes. If a column holds them, name it with --label-column; "
            f"for a number to predict, use --predict. {asking}",
            "names",
            pattern(varying[-1], subject) if varying else "{subject}_{label}",
        )
    label, others = words[0], [place for place in varying if place != words[0]]
    classes = columns[label]
    if len(words) > 1:
        first, second = words[:2]
        choices = (first, subject if subjects else second), (second, subject if subjects else first)
        raise Question(asking, "names", *(pattern(*choice) for choice in choices))
    if all(sides := [_SIDE.fullmatch(name) for name in classes]) and sides[0]:
        raise Question(
            f"Are {listed(classes)} classes of their own, or are left and right just where the sensor was worn?",
            "names",
            pattern(label, subject),
            pattern(label, subject, f"{{label}}{sides[0][1]}*"),
        )
    if subject is None:
        if others:
            raise Question(asking, "names", pattern(label, others[0]), pattern(label, None))
        if all(gaps := [re.search(_GAP, name) for name in classes]) and gaps[0]:
            joined = [gaps[0][0].join(pair) for pair in (("{subject}", "{label}"), ("{label}", "{subject}"))]
            raise Question(asking, "names", *(pattern(label, None, each) for each in (*joined, "{label}")))
    return pattern(label, subject), classes


def classes_by_pattern(paths: Sequence[str], names: str) -> list[str]:
    """The labels that the user's pattern finds, spelt as in the paths."""
    pattern, labels = names_pattern(names, ()), []
    for path in paths:
        if not (match := pattern.search(folded(path))):
            raise BadInput(f"{path} does not match --names {names}. Rename it, or leave it out with --ignore.")
        spelt = path[match.start("label") : match.end("label")]
        labels.append(spelt if folded(spelt) == match["label"] else match["label"])
    return distinct(labels)


def _fields(path: str) -> list[_Field]:
    fields: list[_Field] = []
    end = 0
    for token in _TOKEN.finditer(path):
        kind, before, end = str(token.lastgroup), path[end : token.start()], token.end()
        if fields and fields[-1].kind == kind != "subject" and "/" not in before:
            fields[-1].text += before + token[0]
        else:
            fields.append(_Field(kind, before, token[0]))
    return fields


def _without_takes(rows: list[list[_Field]]) -> str:
    """Remove the numbers and dates that end the names, as in walk_2 and walk2. Returns a pattern for them."""
    gaps = {row.pop().before if row and row[-1].kind == "number" else None for row in rows}
    if gaps != {None}:
        return f"{gaps.pop()}*" if len(gaps) == 1 else "*"
    stems = [row[-1].text.rstrip("0123456789") if row and row[-1].kind == "word" else "" for row in rows]
    if all(stem and stem != row[-1].text for stem, row in zip(stems, rows, strict=True)) and len(distinct(stems)) > 1:
        for stem, row in zip(stems, rows, strict=True):
            row[-1].text = stem
        return "*"
    return ""
