"""A network's results as a CSV file."""

import csv
import io
import re

import numpy as np

from nnbake.gui.network import Network
from nnbake.gui.results import Result

_WORDS = {True: "yes", False: "no", None: ""}
_RUN_COLUMNS = ("matches_interpreter", "board", "milliseconds", "cycles", "cycles_are")


def results_csv(network: Network) -> bytes:
    """The file starts with the byte-order mark that spreadsheets need to read UTF-8."""
    file, classes, count = io.StringIO(), network.classes, network.scores.size
    writer = csv.writer(file)
    if network.regression:
        values = [f"{kind} {number}" for kind in ("output", "target") for number in range(count)]
        writer.writerow(["sample", *_RUN_COLUMNS, *values])
        for each in network.results.all:
            targets = [""] * count if each.target is None else _numbers(each.target)
            writer.writerow([_as_text(each.name), *_run(each), *_numbers(each.scores), *targets])
    else:
        scores = [f"score {name}" for name in classes[-count:]]  # A lone score is the second class's.
        writer.writerow(["sample", "truth", "predicted", "correct", *_RUN_COLUMNS, *scores])
        for each in network.results.all:
            texts = map(_as_text, (each.name, each.truth_among(classes), classes[each.predicted]))
            writer.writerow([*texts, _WORDS[each.right], *_run(each), *_numbers(each.scores)])
    return file.getvalue().encode("utf-8-sig")


def _run(result: Result) -> list[object]:
    milliseconds = "" if result.milliseconds is None else f"{result.milliseconds:.4f}"
    return [_WORDS[result.agrees], _as_text(result.setup.board), milliseconds, result.cycles, result.setup.counts]


def _numbers(values: np.ndarray) -> list[str]:
    return [f"{value:.6g}" for value in values.tolist()]


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts as a formula does, also where its locale splits on ; or tabs."""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", cell)
