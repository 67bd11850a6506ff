"""Comparing the names of classes, subjects and files."""

import unicodedata
from collections.abc import Sequence

from nnbake.common.errors import BadInput


def folded(name: str) -> str:
    """Without letter case, and with one spelling of accents and spaces: macOS and spreadsheets have their own."""
    return unicodedata.normalize("NFKC", name).casefold()


def class_number(label: str, classes: Sequence[str], place: str) -> int:
    known = list(map(folded, classes))
    if folded(label) not in known:
        raise BadInput(f"{place} is labelled {label!r}, which is not among the classes {', '.join(classes)}")
    return known.index(folded(label))
