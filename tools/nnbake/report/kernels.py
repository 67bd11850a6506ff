"""The table of kernels that `analyze`, `bench` and the HTML report share."""

import itertools
from collections.abc import Sequence

from nnbake.apps.activity.front_end import Cost
from nnbake.common.targets import TIME_UNITS
from nnbake.report.entries import Entry
from nnbake.report.terminal import Rows

TEXT_COLUMNS = 4
FRONT_END = "front end"


def kernel_rows(listed: Sequence[Entry], counts: str, *, memory: bool = False, front_end: Cost | None = None) -> Rows:
    """`counts` heads the column of cycles. A group has one figure for RAM, as its kernels are in use together."""
    total = sum(entry.cycles for entry in listed) + (front_end.cycles if front_end else 0)

    def time(spent: int, macs: int) -> list[str]:
        per_mac = f"{spent / macs:.2f}" if macs and counts not in TIME_UNITS else ""
        return [f"{spent:,}", per_mac, f"{spent / (total or 1):.1%}"]

    rows = [["", "layers", "kernel", "result", "MACs", counts, "a MAC", "share", "RAM", "flash"]]
    if own := front_end:
        rows.append(["", "", FRONT_END, "", "", *time(own.cycles, 0), f"{own.ram:,}", f"{own.flash:,}"])
    for bracket, entry in zip(_brackets(listed), listed, strict=True):
        what = [bracket, entry.layers, entry.label, "x".join(map(str, entry.steps[0].shape))]
        ram = f"{entry.ram:,}" if bracket in ("", "/") else ""
        rows.append([*what, f"{entry.macs:,}", *time(entry.cycles, entry.macs), ram, f"{entry.flash:,}"])
    return rows if memory else [row[:-2] for row in rows]


def kernel_notes(listed: Sequence[Entry]) -> list[str]:
    """How to read the table, as far as this model needs it."""
    notes, steps = [], [step for entry in listed for step in entry.steps]
    if len(steps) > len(listed):
        notes.append("Unrolled time steps repeat their kernels, so those of one kind and size are added up in one row.")
    if any(len(step.layers) > 1 for step in steps):
        notes.append("A kernel that lists several layers does them in one pass, so they have no separate figures.")
    if any(_brackets(listed)):
        notes.append("Bracketed kernels take turns, row by row, and share their RAM.")
    if any(step.label == "keep rows" for step in steps):
        notes.append("`keep rows` moves the rows that the next window shares. A padded layer may be listed twice.")
    return notes


def _brackets(listed: Sequence[Entry]) -> list[str]:
    sizes = [len(list(group)) for _, group in itertools.groupby(listed, lambda entry: entry.steps[0].group)]
    return [mark for size in sizes for mark in (["/", *"|" * (size - 2), "\\"] if size > 1 else [""])]
