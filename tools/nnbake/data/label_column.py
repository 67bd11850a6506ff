"""Which columns of a CSV file are values, and which is the label. A wrong choice would shift every value by one."""

import re

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.table import Table

_ROW_NAMES = ("", "#", "unnamed: 0", "index", "id", "sample", "time", "timestamp")


def value_and_label_columns(table: Table, size: int, scores: int) -> tuple[list[int], int | None]:
    """Return the columns of the values and that of the label, for a model with `size` inputs and so many `scores`."""
    first = 1 if table.width > size and _starts_with_row_names(table) else 0
    columns = list(range(first, table.width))
    label = table.find("label", "labels", "class", "target")
    if label is None and len(columns) == size + 1:
        label = _label_end(table, columns[0], columns[-1], scores)
    columns = [column for column in columns if column != label]
    if len(columns) != size:
        raise BadInput(
            f"{table.name} has {len(columns)} values a row, and the model takes {size}. "
            "Give one flattened sample a row, and at most a label after it."
        )
    return columns, label


def _starts_with_row_names(table: Table) -> bool:
    """Whether the first column's heading says that it names the rows or, with no header, it counts them."""
    if table.header:
        return table.header[0].casefold() in _ROW_NAMES
    rows = len(table.lines)
    return rows > 3 and table.texts(0) in ([str(start + row) for row in range(rows)] for start in (0, 1))


def _label_end(table: Table, first: int, last: int, scores: int) -> int:
    """Decide whether the first or the last column holds the labels, and ask the user if either could."""
    if declared := re.search(r"label\s*=\s*(first|last)", table.preamble, re.IGNORECASE):
        return first if declared[1].lower() == "first" else last
    if table.has_text(last):
        return last
    # A first column of words alone holds labels. A word among numbers would be damage.
    if not any(re.fullmatch(r"-?\d[-+.\de]*", cell) for cell in table.texts(first)):
        return first
    firsts, lasts = table.numbers([first, last], gaps=True).T
    numbers = np.arange(-1, max(scores, 2) + 1)  # -1 marks no label, and some count their classes from 1
    first_could_be = np.isin(firsts, numbers).all()
    last_could_be = len(np.unique(lasts)) <= len(numbers) and (lasts % 1 == 0).all()
    if first_could_be and not last_could_be and scores > 1:  # after a lone score, the last may be a regression's target
        return first
    # The first column may also be no value at all, but a count, a time or an identifier.
    doubt = first_could_be or (len(firsts) > 3 and (np.diff(firsts) > 0).all())
    if table.header:  # the values' headings may form a series, as pixel1, pixel2...
        stems = [heading.rstrip("0123456789") for heading in table.header]
        first_apart = stems[first] != stems[first + 1] and (doubt or (firsts % 1 == 0).all())
        doubt = first_apart or stems[last] == stems[last - 1]
    if doubt and (first_could_be or last_could_be or scores == 1):  # a lone score's target may be any number
        raise BadInput(
            f"in {table.name}, either the first or the last column could be the one that is no value. Head it 'label', "
            "or 'id' if it only names the rows, or begin the file with the line '# label=first' or '# label=last'."
        )
    return last
