import json
from pathlib import Path

import click

from nnbake.cli import _board_options, _data_options, _options, _report_options


@click.command("analyze")
@_options.model
@_board_options.optional_board
@_options.optimize
@_options.state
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
    **settings: str,
) -> None:
    """Estimate cycles, RAM and flash, and whether a model fits a board."""
    from nnbake.boards import load_board
    from nnbake.common.progress import waiting
    from nnbake.report.analysis import analyze
    from nnbake.report.estimates import print_analysis
    from nnbake.report.metrics import score_by_interpreter

    with waiting("Planning"):
        analysis = analyze(model, load_board(board) if board else None, **settings)
    metrics = score_by_interpreter(analysis.compiled, data, values, labels) if data else None
    if report:
        from nnbake.report.page import write_report

        write_report(report, model.name, analysis, metrics=metrics)
    if as_json:
        scores = next(iter(metrics.confusions.values())).as_dict() if metrics else None
        click.echo(json.dumps({"model": model.name, **analysis.as_dict(), "scores": scores}, indent=2))
    else:
        print_analysis(model.name, analysis, metrics)
    analysis.check()
