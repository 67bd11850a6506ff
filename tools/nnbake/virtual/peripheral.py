"""A block of registers on the virtual chip's bus."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, ClassVar, NamedTuple

if TYPE_CHECKING:
    from nnbake.virtual.board import VirtualBoard


def field(value: int, position: int, width: int = 1) -> int:
    """Return the `width` bits of a register's value that start at `position`."""
    return (value >> position) & ((1 << width) - 1)


def with_field(value: int, bits: int, position: int, width: int = 1) -> int:
    """Return a register's value with the `width` bits that start at `position` replaced."""
    mask = ((1 << width) - 1) << position
    return (value & ~mask) | ((bits << position) & mask)


class Gate(NamedTuple):
    """The bit in the RCC that gives a peripheral its clock."""

    offset: int
    bit: int


class Site(NamedTuple):
    """Where a peripheral sits in its chip."""

    name: str
    base: int
    gate: Gate | None = None
    irq: int = 0
    size: int = 0x400


class Peripheral:
    """Registers that keep what is written. A model overrides `read` and `write`, which see whole words only."""

    RESET_VALUES: ClassVar[dict[int, int]] = {}  # by offset; all others are 0

    def __init__(self, board: VirtualBoard, site: Site) -> None:
        self.board, self.site = board, site
        self.registers: dict[int, int] = {}

    def reset(self) -> None:
        """Restore the reset values. This is called when the peripheral is attached, and at each reset of the chip."""
        self.registers = defaultdict(int, self.RESET_VALUES)

    def read(self, offset: int) -> int:
        return self.registers[offset]

    def write(self, offset: int, value: int) -> None:
        self.registers[offset] = value
