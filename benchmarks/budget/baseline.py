"""The recorded figures, and the ways in which a set of measurements can break the budget."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from budget.cases import CORES
from budget.program import Figures
from budget.templates import owned_templates
from nnbake.common.files import write_files

PATH = Path(__file__).resolve().parents[1] / "baseline.json"
TOLERANCE = 0.02


def read(cores: Sequence[str] = CORES) -> dict[str, Figures]:
    recorded = json.loads(PATH.read_text())
    return {name: Figures(**figures) for name, figures in recorded.items() if _core_of(name) in cores}


def record(measured: dict[str, Figures], cores: Sequence[str] = CORES) -> None:
    """Replace these cores' figures. Each case gets a line and each core a block, so that changes merge well."""
    cases = read([core for core in CORES if core not in cores]) | measured
    names = sorted(cases, key=lambda name: CORES.index(_core_of(name)))
    lines = (f" {json.dumps(name)}: {json.dumps(asdict(cases[name]))}" for name in names)
    write_files(PATH.parent, {PATH.name: "{\n" + ",\n".join(lines) + "\n}\n"})


def _core_of(name: str) -> str:
    return name.split()[-1]


def breaches(
    measured: dict[str, Figures], recorded: dict[str, Figures], executed: set[str], cores: Sequence[str] = CORES
) -> Iterator[str]:
    """A template is missed only if every core that could run it was measured."""
    left_to_others = {name for core in CORES if core not in cores for name in owned_templates(core)}
    for template in sorted({name for core in cores for name in owned_templates(core)} - left_to_others - executed):
        yield f"no case runs the template {template}; add one to benchmarks/synthetic/kernels.py"
    for name in sorted(recorded.keys() - measured.keys()):
        yield f"{name} is in {PATH.name} but is no longer a case; use --record"
    for name, figures in measured.items():
        if name not in recorded:
            yield f"{name} is not in {PATH.name}; use --record"
            continue
        for what, before in asdict(recorded[name]).items():
            if (now := getattr(figures, what)) > (1 + TOLERANCE) * before:
                yield f"{name}: {what} grew from {before:,} to {now:,}, by {now / before - 1:.1%}"
