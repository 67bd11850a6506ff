"""The table of kernels that `analyze`, `bench` and the HTML report share."""

import itertools
from collections.abc import Sequence

from nnbake.apps.activity.front_end import Cost
from nnbake.common.targets import TIME_UNITS
from nnbake.ir.steps import Step
from nnbake.report.terminal import Rows

TEXT_COLUMNS = 4
FRONT_END = "front end"


def kernel_rows(
    steps: Sequence[Step], cycles: Sequence[int], counts: str, *, memory: bool = False, front_end: Cost | None = None
) -> Rows:
    """`counts` heads the column of cycles. A group has one figure for RAM, as its kernels are in use together."""
    total = sum(cycles) + (front_end.cycles if front_end else 0)

    def time(spent: int, macs: int) -> list[str]:
        per_mac = f"{spent / macs:.2f}" if macs and counts not in TIME_UNITS else ""
        return [f"{spent:,}", per_mac, f"{spent / (total or 1):.1%}"]

    rows = [["", "layers", "kernel", "result", "MACs", counts, "a MAC", "share", "RAM", "flash"]]
    if own := front_end:
        rows.append(["", "", FRONT_END, "", "", *time(own.cycles, 0), f"{own.ram:,}", f"{own.flash:,}"])
    for bracket, step, spent in zip(_brackets(steps), steps, cycles, strict=True):
        what = [bracket, spans(step.layers), step.label, "x".join(map(str, step.shape))]
        ram = f"{step.ram:,}" if bracket in ("", "/") else ""
        rows.append([*what, f"{step.macs:,}", *time(spent, step.macs), ram, f"{step.flash:,}"])
    return rows if memory else [row[:-2] for row in rows]


def kernel_notes(steps: Sequence[Step]) -> list[str]:
    """How to read the table, as far as this model needs it."""
    notes = []
    if any(len(step.layers) > 1 for step in steps):
        notes.append("A kernel that lists several layers does them in one pass, so they have no separate figures.")
    if any(_brackets(steps)):
        notes.append("Bracketed kernels take turns, row by row, and share their RAM.")
    if any(step.label == "keep rows" for step in steps):
        notes.append("`keep rows` moves the rows that the next window shares. A padded layer may be listed twice.")
    return notes


def spans(numbers: Sequence[int]) -> str:
    """Write the numbers as ranges, such as "0-3,7"."""
    parts = []
    for _, run in itertools.groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in run)
        parts.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(parts)


def _brackets(steps: Sequence[Step]) -> list[str]:
    sizes = [len(list(group)) for _, group in itertools.groupby(steps, lambda step: step.group)]
    return [mark for size in sizes for mark in (["/", *"|" * (size - 2), "\\"] if size > 1 else [""])]
