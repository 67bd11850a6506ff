"""A recording as a network's inputs, with the time and the true class of each window."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnbake.apps.activity.front_end import FrontEnd, model_inputs
from nnbake.apps.activity.recordings.reading import read_timed, window_means
from nnbake.common.errors import BadInput
from nnbake.data.names import folded
from nnbake.data.table import Table
from nnbake.gui.batch import Batch
from nnbake.gui.network import Network
from nnbake.gui.results import Truth
from nnbake.gui.timeline import Recording

_LABEL_COLUMNS = ("label", "labels", "class", "activity")
_NO_LABEL = ("", "-1")


def read_windows(path: Path, network: Network, front_end: FrontEnd, chosen: Truth) -> Batch:
    """The truth comes from a column of labels, else from the user's choice, else from the file's name."""
    layout = front_end.layout
    timed, table = read_timed(path, layout)
    stretches, notes = timed.stretches_of_a_window(layout.window, path.name), timed.notes(path.name)
    ends = np.concatenate([np.arange(each.start + layout.window, each.stop + 1, layout.hop) for each in stretches])
    windows = np.concatenate([model_inputs(front_end, timed.counts[each]) for each in stretches])

    column, targets = table.find(network.head, *_LABEL_COLUMNS) if table else None, None
    truths: list[Truth] = [None] * len(ends)
    if network.regression:
        if table and column is not None:
            answers = table.numbers([column], gaps=True)[timed.rows]
            targets = window_means(answers, ends - layout.window, layout.window)
        else:
            notes.append(f"{path.name} gave no targets: they go in a CSV column headed {network.head!r}")
    elif table and column is not None:
        labels = _labels(table, column, network, chosen)
        oldest_first = [labels[row] for row in timed.rows]
        truths = [_if_alike(oldest_first[end - layout.window : end]) for end in ends]
    else:
        if chosen is None and (chosen := class_in(path.stem, network.names)):
            notes.append(f"{path.name} was taken to be all {chosen}, by its name; choosing a True class overrides that")
        truths = [chosen] * len(ends)
    recording = Recording.of(path.stem, layout, timed, ends)
    names = [f"{path.stem} at {end:.1f} s" for _, end in recording.spans]
    return Batch(names, [windows[:, None]], truths, targets, recording=recording, notes=notes)


def _labels(table: Table, column: int, network: Network, otherwise: Truth) -> list[Truth]:
    cells, count = table.texts(column), len(network.classes)
    meanings: dict[str, Truth] = {cell: otherwise if cell in _NO_LABEL else cell for cell in set(cells)}
    for cell in meanings.keys() - set(network.names):
        if cell.isdecimal():
            if int(cell) >= count:
                raise BadInput(f"{table.name} has the label {cell}, and the classes run from 0 to {count - 1}")
            meanings[cell] = int(cell)
    return [meanings[cell] for cell in cells]


def _if_alike(labels: Sequence[Truth]) -> Truth:
    """A window in which the label changes has no true class."""
    return labels[0] if len(set(labels)) == 1 else None


def class_in(file_name: str, classes: Sequence[str]) -> str | None:
    """Find the class in a name such as s1_walk. With more words, as in s1_no_run, it is unclear and there is none."""
    named = [name for name in classes if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W\d_])", file_name, re.I)]
    longest = max(named, key=len, default="")
    others = re.findall(r"[^\W\d_][^\W_]*", folded(file_name).replace(folded(longest), " ", 1))
    return longest if named and len(others) < 2 and all(name in longest for name in named) else None
