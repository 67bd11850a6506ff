"""Straight-line instructions with their dependences, and their order for a core that starts two at a time."""

from enum import Enum, auto
from typing import NamedTuple


class Unit(Enum):
    LOAD = auto()
    MULTIPLY = auto()
    EXTEND = auto()
    ALU = auto()


class Instruction(NamedTuple):
    text: str
    unit: Unit
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    accumulates: str = ""  # a register that it reads later than the others


def load(register: str, base: str, offset: int, advances: bool = False, mnemonic: str = "ldr") -> Instruction:
    """If it `advances`, the base is left at the address that was read."""
    text = f"{mnemonic} {register}, [{base}, #{offset}]{'!' if advances else ''}"
    return Instruction(text, Unit.LOAD, (base,), (register, base) if advances else (register,))


def extend(target: str, source: str, odd_bytes: bool = False, unsigned: bool = False) -> Instruction:
    text = f"{'uxtb16' if unsigned else 'sxtb16'} {target}, {source}{', ror #8' if odd_bytes else ''}"
    return Instruction(text, Unit.EXTEND, (source,), (target,))


def multiply(target: str, a: str, b: str, accumulator: str | None) -> Instruction:
    if accumulator is None:
        return Instruction(f"smuad {target}, {a}, {b}", Unit.MULTIPLY, (a, b), (target,))
    text = f"smlad {target}, {a}, {b}, {accumulator}"
    return Instruction(text, Unit.MULTIPLY, (a, b, accumulator), (target,), accumulator)


def _delay(earlier: Instruction, later: Instruction) -> int | None:
    """The cycles that a Cortex-M7 needs between the two; None if their order does not matter."""
    if used := set(earlier.writes) & set(later.reads):
        is_factor = later.unit is Unit.MULTIPLY and used != {later.accumulates}
        return 2 if earlier.unit is Unit.LOAD and (is_factor or later.unit is Unit.LOAD) else 1
    return 0 if set(later.writes) & {*earlier.reads, *earlier.writes} else None


def _may_pair(first: Instruction, second: Instruction) -> bool:
    """A pair holds one multiply at most, and an extension has to be its first."""
    return second.unit is not Unit.EXTEND and not first.unit is second.unit is Unit.MULTIPLY


def for_dual_issue(instructions: list[Instruction]) -> list[Instruction]:
    """List scheduling: each cycle takes the ready pair with the longest chains of dependences behind it."""
    count = len(instructions)
    waits = [
        {before: delay for before in range(n) if (delay := _delay(instructions[before], instruction)) is not None}
        for n, instruction in enumerate(instructions)
    ]
    chain = [0] * count
    for n in reversed(range(count)):
        for before, delay in waits[n].items():
            chain[before] = max(chain[before], chain[n] + max(delay, 1))

    issued: dict[int, int] = {}  # the cycle of each instruction, in the new order

    def ready(cycle: int) -> list[int]:
        waiting = (n for n in range(count) if n not in issued)
        return [n for n in waiting if all(b in issued and issued[b] + delay <= cycle for b, delay in waits[n].items())]

    def worth(pair: tuple[int, ...]) -> tuple[bool, int, int]:
        """The multiplier is the bottleneck, so keeping it busy comes first."""
        return any(instructions[n].unit is Unit.MULTIPLY for n in pair), len(pair), sum(chain[n] for n in pair)

    cycle = 0
    while len(issued) < count:
        pairs: list[tuple[int, ...]] = []
        for first in ready(cycle):
            issued[first] = cycle
            pairs += [(first,), *((first, n) for n in ready(cycle) if _may_pair(instructions[first], instructions[n]))]
            del issued[first]
        issued |= dict.fromkeys(max(pairs, key=worth, default=()), cycle)
        cycle += 1
    return [instructions[n] for n in issued]
