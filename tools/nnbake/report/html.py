"""The templates and filters that the report and the live page share."""

import functools
from pathlib import Path

import jinja2
import numpy as np

from nnbake.common import templating
from nnbake.data.scores import Confusion
from nnbake.report.entries import counted
from nnbake.report.terminal import duration

MOST_CLASSES_IN_A_MATRIX = 16


@functools.cache
def environment(*other_folders: Path) -> jinja2.Environment:
    """Templates named .html are escaped, so users' text stays text."""
    templates = templating.environment(*other_folders, Path(__file__).with_name("templates"))
    templates.filters |= {"grouped": "{:,}".format, "percent": "{:.1%}".format, "duration": duration}
    templates.filters |= {"counted": counted, "shown_classes": _shown_classes}
    templates.globals |= {"MOST_CLASSES_IN_A_MATRIX": MOST_CLASSES_IN_A_MATRIX}
    return templates


def _shown_classes(confusion: Confusion) -> list[int]:
    """A small matrix shows every class, and a large one only those that occurred."""
    occurred = confusion.matrix.any(axis=0) | confusion.matrix.any(axis=1)
    return np.flatnonzero(occurred | (len(confusion.classes) <= MOST_CLASSES_IN_A_MATRIX)).tolist()
