"""The recorded figures, and the ways in which a set of measurements can break the budget."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from budget.cases import CORES
from budget.program import Figures
from budget.templates import owned_templates
from nnbake.common.files import write_files

PATH = Path(__file__).resolve().parents[1] / "baseline.json"
TOLERANCE = 0.02


def read() -> dict[str, Figures]:
    return {name: Figures(**figures) for name, figures in json.loads(PATH.read_text()).items()}


def record(measured: dict[str, Figures]) -> None:
    """Each case gets one line, so that a change reads well as a diff."""
    lines = (f" {json.dumps(name)}: {json.dumps(asdict(figures))}" for name, figures in measured.items())
    write_files(PATH.parent, {PATH.name: "{\n" + ",\n".join(lines) + "\n}\n"})


def breaches(measured: dict[str, Figures], recorded: dict[str, Figures], executed: set[str]) -> Iterator[str]:
    for template in sorted({name for core in CORES for name in owned_templates(core)} - executed):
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
