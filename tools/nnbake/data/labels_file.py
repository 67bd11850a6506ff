"""A labels file: a name for each class number."""

import csv
import json
import re
import unicodedata
from collections import Counter

from nnbake.common.errors import BadInput
from nnbake.data.names import folded

MAX_BYTES = 1 << 20

_NUMBER = r"""["']?(?P<number>[0-9]{1,9})(?:\.0+)?["']?"""
_PAIRS = (
    re.compile(rf"{_NUMBER}(?: *(?P<mark>[:=,;|\t]) *| +- +| +)(?P<label>.+)"),
    re.compile(rf"(?P<label>.*?\S) *(?P<mark>[:=,;|\t]) *{_NUMBER}"),
)
_LONGEST_LINE = 500


def parse_labels(data: bytes, name: str, count: int) -> tuple[str, ...]:
    """Read class names from lines as `0: cat`, `0=cat`, `0,cat` or `cat: 0`, from JSON, or from one name a line."""
    if len(data) > MAX_BYTES:
        raise BadInput(f"{name} is larger than the limit of {MAX_BYTES >> 20} MiB for labels")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadInput(f"{name} is not UTF-8 text; save it as that") from None
    pairs = sorted(_from_json(text) or _from_lines(text, name, count))
    if [number for number, _ in pairs] != list(range(count)):
        found = f"{len(pairs)} labels, numbered {pairs[0][0]} to {pairs[-1][0]}" if pairs else "no labels"
        raise BadInput(
            f"{name} reads as {found}, and the network needs one for each class from 0 to {count - 1}: "
            "give a line for each, as `0: cat`, or valid JSON"
        )
    names = [" ".join(label.split()) for _, label in pairs]
    for number, label in enumerate(names):
        if not label or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in label):
            raise BadInput(f"{name}: the label of class {number} is empty or holds a control character")
    # A repeated name gets its number, so that the classes can be told apart. ImageNet has two called crane.
    uses = Counter(map(folded, names))
    return tuple(f"{label} ({number})" if uses[folded(label)] > 1 else label for number, label in enumerate(names))


def _from_json(text: str) -> list[tuple[int, str]]:
    try:
        document = json.loads(text)
        if isinstance(document, list):
            document = dict(enumerate(document))
        elif all(isinstance(value, int) for value in document.values()):
            return [(number, label) for label, number in document.items()]
        return [(int(number), "" if label is None else str(label)) for number, label in document.items()]
    except (ValueError, AttributeError, RecursionError):
        return []


def _from_lines(text: str, name: str, count: int) -> list[tuple[int, str]]:
    lines = [line.strip().strip("{},;\t ") for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if any(len(line) > _LONGEST_LINE for line in lines):
        raise BadInput(f"{name} is not a labels file: it has a line of over {_LONGEST_LINE} characters")
    for pattern in _PAIRS:
        matches = [pattern.fullmatch(line) for line in lines]
        # What comes before the pairs is a title or a header. A few pairs among names are just names, as "5 euro".
        first = next((place for place, match in enumerate(matches) if match), 0)
        if lines and all(matches[first:]) and (first == 0 or len(lines) != count):
            return [(int(match["number"]), _label(match, name)) for match in matches if match]
        strays = [line for line, match in zip(lines, matches, strict=True) if not (match and match["mark"])]
        if 0 < 2 * len(strays) < len(lines):
            raise BadInput(f"{name}: most lines hold a class's number and its name, and {strays[0][:60]!r} does not")
    return list(enumerate(map(_unquoted, lines)))


def _label(pair: re.Match[str], name: str) -> str:
    if pair["mark"] not in (",", ";", "\t"):
        return _unquoted(pair["label"])
    cells = list(filter(None, next(csv.reader([pair["label"]], delimiter=pair["mark"], skipinitialspace=True))))
    if len(cells) > 1:
        raise BadInput(f"{name} has more than two columns, as in {pair[0][:60]!r}: keep the number and the name")
    return "".join(cells)


def _unquoted(label: str) -> str:
    quote = label[0]
    if len(label) > 1 and quote == label[-1] and quote in "\"'":
        return label[1:-1].replace(quote * 2, quote)
    return label
