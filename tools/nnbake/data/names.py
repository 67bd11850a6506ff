"""Comparing, sorting and listing the names of classes, subjects and files."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from nnbake.common.errors import BadInput

_MOST_TO_LIST = 12


def folded(name: str) -> str:
    """Drop a name's letter case, and give its accents and spaces one spelling: macOS and spreadsheets vary them."""
    return unicodedata.normalize("NFKC", name).casefold()


def natural_order(name: str) -> list[str]:
    """A sort key that ignores case and puts frame2 before frame10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold()), name]


def distinct(names: Iterable[str]) -> list[str]:
    """Return each name once, in its first spelling and in natural order. Empty names are left out."""
    spellings: dict[str, str] = {}
    for name in filter(None, dict.fromkeys(names)):
        spellings.setdefault(folded(name), name)
    return sorted(spellings.values(), key=natural_order)


def listed(names: Sequence[str]) -> str:
    """Join the names for a message, which has room for only the first few."""
    more = f" and {len(names) - _MOST_TO_LIST:,} more" if len(names) > _MOST_TO_LIST else ""
    return ", ".join(names[:_MOST_TO_LIST]) + more


def class_number(label: str, classes: Sequence[str], place: str) -> int:
    known = list(map(folded, classes))
    if folded(label) not in known:
        raise BadInput(f"{place} is labelled {label!r}, which is not among the classes {', '.join(classes)}")
    return known.index(folded(label))
