"""With --board, this folder is the suite for someone who has that board. See docs/hardware-in-the-loop.md."""

from pathlib import Path

from nnbake.common.errors import BadInput
from support.cycle_report import write_report

FOLDER = Path(__file__).parent


def pytest_collection_modifyitems(config, items):
    """The tests that bring their own virtual board say nothing about a real one."""
    if config.option.nnbake_port != "virtual":
        idle = [item for item in items if FOLDER in item.path.parents and "on_board" not in item.fixturenames]
        config.hook.pytest_deselected(items=idle)
        items[:] = [item for item in items if item not in idle]


def pytest_terminal_summary(terminalreporter, config):
    stats = terminalreporter.stats
    passed, failed = stats.get("passed", []), [*stats.get("failed", []), *stats.get("error", [])]
    if not config.option.nnbake_board or not (passed or failed):
        return
    calls = [report for report in (*passed, *failed) if report.when == "call"]
    comparisons = [value for report in calls for name, value in report.user_properties if name == "cycles"]
    comparisons.sort(key=lambda each: each["model"])
    path = config.invocation_params.dir / "build" / f"report-{Path(config.option.nnbake_board).stem}.md"
    try:
        write_report(path, comparisons, len(passed), [report.nodeid for report in failed])
    except BadInput as error:
        terminalreporter.write_line(f"nnbake: the report was not written: {error}")
    else:
        terminalreporter.write_line(f"nnbake: the report is in {path}")
