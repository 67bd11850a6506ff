"""Modelled cycles, RAM and flash of generated code, timed as on a Cortex-M4 with STM32L4 flash. See docs/speed.md.

Without MODELS or --synthetic, it measures the cases of the budget, which cover both back ends.
"""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click
from loky import get_reusable_executor

from budget import baseline
from budget.cases import CORES, Case, budget_cases, network_cases
from budget.program import Figures, built, step_cycles
from budget.templates import executed_templates
from nnbake.cli import _options
from nnbake.common.errors import CheckFailed
from nnbake.compiler import Compiled


class Result(NamedTuple):
    figures: Figures
    templates: set[str]  # whose code ran
    lines: list[str]  # to print


def measure(case: Case, steps: bool) -> Result:
    try:
        compiled = case.compile()
        with built(compiled, case.core) as program:
            figures = program.measure()
            templates = executed_templates(program, case.core)
    except CheckFailed as failure:
        raise click.ClickException(f"{case.name}: {failure}") from None
    line = f"{case.name:40} {figures.cycles:>11,} cycles {figures.ram:>8,} RAM {figures.flash:>8,} flash"
    line += per_mac(figures.cycles, compiled.macs)
    return Result(figures, templates, [line, *(step_lines(compiled, case.core) if steps else [])])


def step_lines(compiled: Compiled, core: str) -> list[str]:
    return [
        f"  {step.group:3} {step.label[:19]:19} {'x'.join(map(str, step.shape)):14} {cycles:>11,} cycles, "
        f"{step.cycles / cycles:4.2f} of that estimated{per_mac(cycles, step.macs)}"
        for step, cycles in zip(compiled.steps, step_cycles(compiled, core), strict=True)
    ]


def per_mac(cycles: int, macs: int) -> str:
    return f" {cycles / macs:6.2f} a MAC" if macs else ""


@click.command(help=__doc__)
@click.argument("models", nargs=-1, type=_options.FILE)
@click.option("--synthetic", default=0, metavar="N", help="Measure the first N seeded synthetic networks.")
@click.option("--core", type=click.Choice(CORES), default=CORES[0], help="The core for MODELS and --synthetic.")
@click.option("--float", "as_float", is_flag=True, help="Measure quantized MODELS and --synthetic in float32 instead.")
@click.option("--steps", is_flag=True, help="Also list each step, beside the cost model's estimate.")
@click.option("--check", is_flag=True, help="Fail if a figure grew by over 2%, or if no case runs some template.")
@click.option("--record", is_flag=True, help="Write the figures to baseline.json.")
@_options.optimize
def main(
    models: tuple[Path, ...],
    synthetic: int,
    core: str,
    as_float: bool,
    steps: bool,
    check: bool,
    record: bool,
    optimize: str,
) -> None:
    cases = [Case(path.stem, path, core, optimize) for path in models] + network_cases(synthetic, core, optimize)
    if cases and (check or record):
        raise click.UsageError("--check and --record measure the budget's own cases; leave out MODELS and --synthetic")
    if not cases and (core, optimize, as_float) != (CORES[0], "speed", False):
        raise click.UsageError("--core, --optimize and --float apply to MODELS and --synthetic")
    cases = [replace(case, as_float=as_float) for case in cases] or budget_cases()

    measured, executed = {}, set()
    for case, result in zip(cases, get_reusable_executor().map(partial(measure, steps=steps), cases), strict=True):
        click.echo("\n".join(result.lines))
        measured[case.name] = result.figures
        executed |= result.templates

    if record:
        baseline.record(measured)
    if check and (breaches := list(baseline.breaches(measured, baseline.read(), executed))):
        sys.exit("\n".join(breaches))


if __name__ == "__main__":
    main()
