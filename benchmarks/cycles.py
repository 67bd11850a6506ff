"""Modelled cycles, RAM and flash of generated code, timed as on an STM32L4 or an STM32H743. See docs/speed.md.

Without MODELS or --synthetic, it measures the cases of the budget: for every kind of core, or for --core alone.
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


def measure(case: Case, steps: bool, preloads: bool) -> Result:
    try:
        compiled = case.compile()
        with built(compiled, case.core, preloads=preloads) as program:
            figures = program.measure()
            templates = executed_templates(program, case.core)
    except CheckFailed as failure:
        raise click.ClickException(f"{case.name}: {failure}") from None
    line = f"{case.name:40} {figures.cycles:>11,} cycles {figures.ram:>8,} RAM {figures.flash:>8,} flash"
    line += per_mac(figures.cycles, compiled.macs)
    return Result(figures, templates, [line, *(step_lines(compiled, case.core, preloads) if steps else [])])


def step_lines(compiled: Compiled, core: str, preloads: bool) -> list[str]:
    return [
        f"  {step.group:3} {step.label[:19]:19} {'x'.join(map(str, step.shape)):14} {cycles:>11,} cycles, "
        f"{step.cycles / cycles:4.2f} of that estimated{per_mac(cycles, step.macs)}"
        for step, cycles in zip(compiled.steps, step_cycles(compiled, core, preloads), strict=True)
    ]


def per_mac(cycles: int, macs: int) -> str:
    return f" {cycles / macs:6.2f} a MAC" if macs else ""


@click.command(help=__doc__)
@click.argument("models", nargs=-1, type=_options.MODEL)
@click.option("--synthetic", default=0, metavar="N", help="Measure the first N seeded synthetic networks.")
@click.option("--core", type=click.Choice(CORES), help=f"Measure this core. For MODELS the default is {CORES[0]}.")
@click.option("--no-pld", "preloads", flag_value=False, default=True, help="Time the Cortex-M7 as if pld did nothing.")
@click.option("--float", "as_float", is_flag=True, help="Measure quantized MODELS and --synthetic in float32 instead.")
@click.option("--steps", is_flag=True, help="Also list each step, beside the cost model's estimate.")
@click.option("--check", is_flag=True, help="Fail if a figure grew by over 2%, or if no case runs some template.")
@click.option("--record", is_flag=True, help="Write the figures to baseline.json.")
@_options.optimize
def main(
    models: tuple[Path, ...],
    synthetic: int,
    core: str | None,
    preloads: bool,
    as_float: bool,
    steps: bool,
    check: bool,
    record: bool,
    optimize: str,
) -> None:
    cases = [Case(path.stem, path, core or CORES[0], optimize) for path in models]
    cases += network_cases(synthetic, core or CORES[0], optimize)
    if cases and (check or record):
        raise click.UsageError("--check and --record measure the budget's own cases; leave out MODELS and --synthetic")
    if not cases and (optimize != "speed" or as_float):
        raise click.UsageError("--optimize and --float apply to MODELS and --synthetic")
    if not preloads and (core != "cortex-m7" or check or record):
        raise click.UsageError("--no-pld needs --core cortex-m7, and is no part of the budget")
    cores = [core] if core else CORES
    cases = [replace(case, as_float=as_float) for case in cases] or budget_cases(cores)

    measured, executed = {}, set()
    results = get_reusable_executor().map(partial(measure, steps=steps, preloads=preloads), cases)
    for case, result in zip(cases, results, strict=True):
        click.echo("\n".join(result.lines))
        measured[case.name] = result.figures
        executed |= result.templates

    if record:
        baseline.record(measured, cores)
    if check and (breaches := list(baseline.breaches(measured, baseline.read(cores), executed, cores))):
        sys.exit("\n".join(breaches))


if __name__ == "__main__":
    main()
