"""`--report`: one HTML file that needs no network, no script and no other file."""

import base64
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nnbake.boards import board_names, load_board
from nnbake.common.errors import CheckFailed
from nnbake.common.files import write_files
from nnbake.common.progress import track
from nnbake.common.version import VERSION
from nnbake.device import Bench, Validation
from nnbake.ir.steps import Step
from nnbake.report import estimates, kernels, verdict
from nnbake.report.analysis import Analysis
from nnbake.report.entries import Entry, entries, spans
from nnbake.report.html import environment
from nnbake.report.metrics import Metrics
from nnbake.report.on_board import bench_facts
from nnbake.report.trade import Point, trade, trade_note, trade_rows

_MOST_BARS = 12
_MOST_PEAK_NAMES = 4
_MOST_TICK_STEPS = 5


def write_report(
    path: Path,
    name: str,
    analysis: Analysis,
    *,
    bench: Bench | None = None,
    metrics: Metrics | None = None,
    validation: Validation | None = None,
    points: Sequence[Point] | None = None,
) -> None:
    """Write the page. With `bench`, what the board counted stands in place of the estimates.

    `points` are the plans that trade RAM for cycles, if the caller has already worked them out.
    """
    if bench and not any(bench.step_cycles):
        raise CheckFailed("there are no timings to report: the firmware's nnbake_port has no ticks that advance")
    if bench:
        analysis = replace(analysis, compiled=bench.compiled)
    steps = analysis.compiled.steps
    listed = entries(steps, bench.step_cycles if bench else None)
    unit = bench.setting.counts if bench else "estimated cycles"
    boards = {board.path: board for board in (analysis.board, *map(load_board, board_names())) if board}
    pictures = metrics.pictures if metrics else {}
    # The front end's cycles are an estimate, which must not pass for one of the board's counts.
    front_end = None if bench else analysis.front_end
    points = trade(analysis) if points is None else points
    peak = max((step.ram for step in steps), default=0)
    # The front end's row comes first in the table.
    peak_rows = [number for number, entry in enumerate(listed, 1 if front_end else 0) if entry.ram == peak]
    page = environment().get_template("report.html")
    text = page.render(
        name=name,
        version=VERSION,
        analysis=analysis,
        bench=bench,
        validation=validation,
        verdict=verdict,
        unit=unit,
        trade=points,
        ticks=_ticks,
        trade_rows=trade_rows(points, "estimated cycles") if points else None,
        trade_note=trade_note(analysis),
        facts=estimates.interface_facts(analysis) | (bench_facts(bench) if bench else estimates.cost_facts(analysis)),
        rows=kernels.kernel_rows(listed, unit, memory=True, front_end=front_end),
        text_columns=kernels.TEXT_COLUMNS,
        table_notes=estimates.table_notes(analysis),
        ranking=_ranking(listed, front_end.cycles if front_end else 0),
        MOST_BARS=_MOST_BARS,
        peak=peak,
        peak_names=_names([step for step in steps if step.ram == peak]),
        peak_rows=peak_rows,
        fits=[analysis.on(board) for board in track(list(boards.values()), "Planning for each board")],
        metrics=metrics,
        pictures={about: base64.b64encode(png).decode() for about, png in pictures.items()},
    )
    write_files(path.parent, {path.name: text})


def _ticks(largest: int) -> range:
    """Return round numbers for an axis, from zero to `largest` or just past it."""
    decade = 10 ** max(len(str(largest)) - 2, 0)  # the place value of its second digit
    step = next(factor * decade for factor in (1, 2, 5, 10, 20) if _MOST_TICK_STEPS * factor * decade >= largest)
    return range(0, max(math.ceil(largest / step), 1) * step + 1, step)


def _ranking(listed: Sequence[Entry], front_end: int) -> list[tuple[str, int]]:
    """Return each kernel's name and cycles, the slowest first."""
    spent = Counter({kernels.FRONT_END: front_end})
    for entry in listed:
        spent[entry.name] += entry.cycles
    return [(name, each) for name, each in spent.most_common() if each > 0]


def _names(steps: Sequence[Step]) -> str:
    if len(steps) > _MOST_PEAK_NAMES:
        return f"layers {spans([layer for step in steps for layer in step.layers])}"
    return ", ".join(Entry([step]).name for step in steps)
