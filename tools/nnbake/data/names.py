"""Comparing the names of classes, subjects and files."""

import unicodedata
from collections.abc import Sequence

from nnbake.common.errors import BadInput


def folded(name: str) -> str:
    """Drop a name's letter case, and give its accents and spaces one spelling: macOS and spreadsheets vary them."""
    return unicodedata.normalize("NFKC", name).casefold()


def class_number(label: str, classes: Sequence[str], place: str) -> int:
    known = list(map(folded, classes))
    if folded(label) not in known:
        raise BadInput(f"{place} is labelled {label!r}, which is not among the classes {', '.join(classes)}")
    return known.index(folded(label))
