"""Putting a CSV file's columns in the model's order, as far as their headings show it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

from nnbake.common.errors import BadInput
from nnbake.data.names import folded
from nnbake.data.table import Table

_NUMBERED = re.compile(r"(.*?)[\W_]*(\d{1,9})\W*")  # as ax3, ax_3 or ax[3]
_AS_THEY_ARE = re.compile(r"order\s*=\s*file", re.IGNORECASE)


def value_names(shapes: Sequence[Sequence[int]], input_names: Sequence[str], channels: Sequence[str]) -> list[str]:
    """Return the model's name for each value of a row: its input's, or its channel's. It may have none."""
    sizes = list(map(math.prod, shapes))
    if len(shapes) > 1:
        return [name for name, size in zip(input_names, sizes, strict=False) for _ in range(size)]
    if channels and tuple(shapes[0][-1:]) == (len(channels),):
        return list(channels) * (sizes[0] // len(channels))
    return []


def in_model_order(table: Table, columns: list[int], shape: Sequence[int], names: Sequence[str]) -> list[int]:
    """Match the headings with the `value_names`. Otherwise keep the file's order, unless the headings speak against it.

    `shape` is that of the model's first input.
    """
    if table.header is None or _AS_THEY_ARE.search(table.preamble):
        return columns
    headings, wanted = [table.header[column] for column in columns], list(map(folded, names))
    known = set(wanted)
    parts = [_stem_and_number(folded(heading), known) for heading in headings]
    stems = [stem for stem, _ in parts]
    is_matched = Counter(stems) == Counter(wanted)
    doubt = _misnumbered(headings, parts)
    if not is_matched:
        doubt = doubt or _misplaced(headings, stems, wanted) or _channels_first(stems, shape)
    if doubt:
        raise BadInput(
            f"in {table.name}, {doubt}. Put the columns in the model's order or, if they are in it already, "
            "begin the file with the line '# order=file'."
        )
    if not is_matched:
        return columns
    remaining = {name: iter([c for c, stem in zip(columns, stems, strict=True) if stem == name]) for name in known}
    return [next(remaining[name]) for name in wanted]


def _stem_and_number(heading: str, known: set[str]) -> tuple[str, int | None]:
    """A name of the model's may itself end in a number, as ch1 does."""
    match = None if heading in known else _NUMBERED.fullmatch(heading)
    return (match[1], int(match[2])) if match else (heading, None)


def _misnumbered(headings: Sequence[str], parts: Sequence[tuple[str, int | None]]) -> str | None:
    """Look for a whole series out of order, as sorting makes of x1 to x10. A few chosen features are no series."""
    series = defaultdict(list)
    for heading, (stem, number) in zip(headings, parts, strict=True):
        if number is not None:
            series[stem].append((number, heading))
    for members in series.values():
        numbers = sorted(number for number, _ in members)
        counts_down = members == sorted(members, reverse=True) and "-" in members[0][1]  # as t-2, t-1, t
        if numbers == list(range(numbers[0], numbers[0] + len(numbers))) and not counts_down:
            for (first, earlier), (second, later) in pairwise(members):
                if first > second:
                    return f"the column {earlier} comes before {later}"
    return None


def _misplaced(headings: Sequence[str], stems: Sequence[str], wanted: Sequence[str]) -> str | None:
    """Look for one of the model's names in another's place. A lone series, as x0, x1..., only counts the values."""
    if len(set(stems)) > 1:
        known = set(wanted)
        for heading, stem, name in zip(headings, stems, wanted, strict=False):
            if stem != name and stem in known:
                return f"the column {heading} stands where the model takes {name}"
    return None


def _channels_first(stems: Sequence[str], shape: Sequence[int]) -> str | None:
    """Look for all the steps of each channel in turn, where the model takes all the channels of each step."""
    lengths = [length for length in shape if length > 1]
    runs = [len(list(run)) for _, run in groupby(stems)]
    if len(lengths) == 2 and lengths[0] != lengths[1] and runs == [lengths[0]] * lengths[1]:
        return f"the headings give one channel after another, and the model takes {lengths[1]} channels at each step"
    return None
