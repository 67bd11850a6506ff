"""What `cage` prints."""

from rich.text import Text

from nnbake import reference
from nnbake.apps.cage.host.run import CageRun
from nnbake.device.cage import Verdict
from nnbake.report.on_board import print_setting
from nnbake.report.terminal import console


def print_verdict(verdict: Verdict) -> None:
    answers = ", ".join(f"{question}: {answer}" for question, answer in verdict.answers.items())
    console().print(f"{verdict.name}  {answers}" + ("" if verdict.exact else "  DIFFERS from the host"))


def print_summary(result: CageRun) -> None:
    """A mismatch is left to `result.check()`."""
    out, setting = console(), result.setting
    out.print()
    print_setting(out, setting)
    most = max(verdict.cycles for verdict in result.verdicts)
    time = f"{1000 * most / setting.clock_hz:.1f} ms"
    out.print(f"One arena of {result.arena:,} bytes. The slowest frame took {most:,} {setting.counts}, {time}.")
    if all(verdict.exact for verdict in result.verdicts):
        claim = f": on {len(result.verdicts):,} frames, every score equals the host's crop run by {reference.NAME}."
        out.print(Text.assemble(("Exact", "bold green"), claim))
