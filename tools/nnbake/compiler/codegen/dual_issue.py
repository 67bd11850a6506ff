"""Ordering straight-line assembly for the Cortex-M7, which can start a load beside a multiply."""

import re

from nnbake.compiler.codegen.assembly import instructions

_REGISTER = re.compile(r"\b(?:r\d+|lr|sp)\b")


def hoist_loads(text: str) -> str:
    """Each load moves up to just after the last use of its registers. The text must have no stores or branches."""
    ordered: list[str] = []
    for line in instructions(text):
        position, registers = len(ordered), set(_REGISTER.findall(line))
        while line.startswith("ldr") and position and registers.isdisjoint(_REGISTER.findall(ordered[position - 1])):
            position -= 1
        ordered.insert(position, line)
    return "\n".join(ordered)
