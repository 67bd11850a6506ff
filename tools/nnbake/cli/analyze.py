import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from nnbake.cli import _board_options, _data_options, _options, _report_options, _target_options


@click.command("analyze")
@_options.model
@_board_options.optional_board
@_target_options.target
@_options.optimize
@_options.state
@_options.hop
@_options.channels_last
@_report_options.report
@_report_options.data
@_data_options.values
@_data_options.labels
@_options.as_json
def command(
    model: Path,
    board: str | None,
    report: Path | None,
    data: Path | None,
    values: str,
    labels: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Estimate cycles, RAM and flash, and whether a model fits."""
    from nnbake.common.progress import waiting
    from nnbake.report.analysis import analyze
    from nnbake.report.estimates import print_analysis
    from nnbake.report.metrics import score_by_interpreter
    from nnbake.report.trade import trade

    with waiting("Planning"):
        analysis = analyze(model, board, **settings)
        points = trade(analysis)
    metrics = score_by_interpreter(analysis, data, values, labels) if data else None
    if report:
        from nnbake.report.page import write_report

        write_report(report, model.name, analysis, metrics=metrics, points=points)
    if as_json:
        scores = next(iter(metrics.confusions.values())).as_dict() if metrics and metrics.confusions else None
        errors = metrics.errors.as_dict() if metrics and metrics.errors else None
        figures = {"model": model.name, **analysis.as_dict(), "trade": list(map(asdict, points))}
        click.echo(json.dumps(figures | {"scores": scores, "errors": errors}, indent=2))
    else:
        print_analysis(model.name, analysis, points, metrics)
    analysis.check()
