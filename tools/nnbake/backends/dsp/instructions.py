"""What a Thumb-2 instruction reads and writes, and which of a Cortex-M7's units it needs."""

import re
from enum import IntEnum, IntFlag, auto
from functools import lru_cache
from typing import NamedTuple

FLAGS = "nzcv"
LANE_FLAGS = "ge"  # which the SIMD additions set, and SEL reads


class Unit(IntFlag):
    NONE = 0
    SHIFTER = auto()  # for a shifted operand, a rotated constant or a bit field
    MULTIPLIER = auto()  # which stores share
    SHIFT = auto()  # a plain shift can have either shifter, but leaves none to an instruction after it
    FIRST = auto()  # it cannot be the second of a pair
    ALONE = auto()


class Use(IntEnum):
    """This is how a register is read."""

    ADDRESS = 0
    INDEX = auto()
    SHIFTED = auto()
    OPERAND = auto()
    FACTOR = auto()
    ADDEND = auto()
    STORED = auto()


class Latency(NamedTuple):
    """These are the cycles from the start of an instruction to the start of one that uses its result."""

    address: int
    index_register: int
    shifted: int
    operand: int
    factor: int
    addend: int
    stored: int


ARITHMETIC = Latency(2, 2, 2, 1, 1, 0, 0)
WORD = Latency(2, 3, 2, 1, 2, 1, 0)
SLOW = Latency(3, 3, 3, 2, 2, 1, 0)  # narrow loads, saturation and conditional instructions
PRODUCT = Latency(4, 4, 3, 2, 2, 1, 1)
MOVED_BASE = Latency(1, 1, 1, 1, 1, 0, 0)


class Access(NamedTuple):
    base: str
    offset: int | None  # from the base as the instruction finds it; None with an index register
    size: int
    is_store: bool


class Instruction(NamedTuple):
    text: str
    units: Unit
    reads: tuple[tuple[str, Use], ...]
    writes: tuple[tuple[str, Latency], ...]
    access: Access | None = None
    cycles: int = 1


class _Kind(NamedTuple):
    mnemonics: str
    units: Unit
    latency: Latency
    uses: tuple[Use, ...]  # of its sources in turn; the last repeats
    results: int = 1
    reads_results: bool = False


_FIELD = Unit.FIRST | Unit.SHIFTER
_KINDS = [
    _Kind("[su]mull", Unit.MULTIPLIER, PRODUCT, (Use.FACTOR,), results=2),
    _Kind("[su]mlal", Unit.MULTIPLIER, PRODUCT, (Use.FACTOR,), results=2, reads_results=True),
    _Kind("mul|ml[as]|sm(ul|la|ua|m)[a-z]*", Unit.MULTIPLIER, PRODUCT, (Use.FACTOR, Use.FACTOR, Use.ADDEND)),
    _Kind("[su]sat(16)?", _FIELD, SLOW, (Use.SHIFTED,)),
    _Kind("u?q(add|sub)(8|16)?", Unit.FIRST, SLOW, (Use.OPERAND,)),
    _Kind("[su]xta[bh](16)?|pkhbt", _FIELD, ARITHMETIC, (Use.OPERAND, Use.SHIFTED)),
    _Kind("bfi", _FIELD, ARITHMETIC, (Use.SHIFTED,), reads_results=True),
    _Kind("[su]bfx|pkhtb", _FIELD, ARITHMETIC, (Use.SHIFTED,)),
    _Kind("[su]xt[bh](16)?|[su]h?(add|sub)(8|16)|sel", Unit.FIRST, ARITHMETIC, (Use.OPERAND,)),
    _Kind("(ls[lr]|asr)s?", Unit.SHIFT, ARITHMETIC, (Use.OPERAND,)),
    _Kind("movt", Unit.NONE, ARITHMETIC, (Use.OPERAND,), reads_results=True),
    _Kind("cm[pn]|tst", Unit.NONE, ARITHMETIC, (Use.OPERAND,), results=0),
    _Kind("(add|sub|mov)[sw]?|mvn|rsb|and|orr|eor|bic", Unit.NONE, ARITHMETIC, (Use.OPERAND,)),
]

_REGISTER = re.compile(r"\b(?:r\d+|lr|sp|pc)\b")
_SINGLE = re.compile(r"(ldr|str|pld)s?([bh]?)(?:\.w)? (?:(\w+), )?\[(\w+)(?:, (?:#(-?\d+)|(\w+).*?))?\](!|, #-?\d+)?$")
_MULTIPLE = re.compile(r"(ldm|stm)(?:\.w)? (\w+)(!?), \{(.*)\}$")
_RANGE = re.compile(r"r(\d+)-r(\d+)")
_SHIFTED_OPERAND = re.compile(r", (?:ls[lr]|asr|ror) #")
_CONSTANT = re.compile(r"#(\w+)$")
_SETS_FLAGS = re.compile(r"cm[pn]|tst|(add|sub|mov|ls[lr]|asr)s")
_SETS_LANE_FLAGS = re.compile(r"[su](add|sub)(8|16)")
_SIZES = {"b": 1, "h": 2, "": 4}


@lru_cache(1 << 14)
def parse(text: str) -> Instruction | None:
    """Anything that must keep its place gives None: branches, moves of the stack pointer and unknown instructions."""
    if single := _SINGLE.match(text):
        instruction: Instruction | None = _single_access(text, *single.groups())
    elif multiple := _MULTIPLE.match(text):
        instruction = _multiple_access(text, *multiple.groups())
    else:
        instruction = _arithmetic(text)
    return None if not instruction or any(name in ("sp", "pc") for name, _ in instruction.writes) else instruction


def _single_access(
    text: str, kind: str, width: str, register: str, base: str, offset: str | None, index: str | None, moves: str | None
) -> Instruction:
    reads = [(base, Use.ADDRESS), *([(index, Use.INDEX)] if index else [])]
    writes = [(base, MOVED_BASE)] if moves else []
    if kind == "pld":
        return Instruction(text, Unit.NONE, tuple(reads), ())
    access = Access(base, None if index else int(offset or 0), _SIZES[width], is_store=kind == "str")
    if access.is_store:
        return Instruction(text, Unit.MULTIPLIER, (*reads, (register, Use.STORED)), tuple(writes), access)
    return Instruction(text, Unit.NONE, tuple(reads), (*writes, (register, SLOW if width else WORD)), access)


def _multiple_access(text: str, kind: str, base: str, moves: str, listed: str) -> Instruction:
    spelt_out = _RANGE.sub(lambda ends: " ".join(f"r{n}" for n in range(int(ends[1]), int(ends[2]) + 1)), listed)
    registers = _REGISTER.findall(spelt_out)
    access = Access(base, 0, 4 * len(registers), is_store=kind == "stm")
    reads = [(base, Use.ADDRESS), *((name, Use.STORED) for name in registers if access.is_store)]
    writes = [(name, WORD) for name in registers if not access.is_store] + ([(base, MOVED_BASE)] if moves else [])
    return Instruction(text, Unit.ALONE, tuple(reads), tuple(writes), access, cycles=(len(registers) + 1) // 2)


@lru_cache(256)
def _kind_of(mnemonic: str) -> _Kind | None:
    return next((kind for kind in _KINDS if re.fullmatch(kind.mnemonics, mnemonic)), None)


def _arithmetic(text: str) -> Instruction | None:
    mnemonic, _, operands = text.partition(" ")
    if not (kind := _kind_of(mnemonic)):
        return None
    registers, units, uses = _REGISTER.findall(operands), kind.units, kind.uses
    results, sources = registers[: kind.results], registers[kind.results :]
    if units == Unit.NONE and _SHIFTED_OPERAND.search(operands):
        units, uses = Unit.SHIFTER, (Use.OPERAND, Use.SHIFTED)[-len(sources) :]
    elif units == Unit.NONE and (constant := _CONSTANT.search(operands)) and not mnemonic.endswith(("w", "movt")):
        units = Unit.SHIFTER if int(constant[1], 0) > 255 else Unit.NONE
    reads = [(name, uses[min(position, len(uses) - 1)]) for position, name in enumerate(sources)]
    is_short_form = operands.count(",") == 1 and not mnemonic.startswith(("mov", "mvn", "sxt", "uxt"))  # add r0, r1
    if kind.reads_results or is_short_form:
        reads += [(name, Use.ADDEND if units & Unit.MULTIPLIER else Use.OPERAND) for name in results]
    writes = [(name, kind.latency) for name in results]
    if mnemonic == "sel":
        reads.append((LANE_FLAGS, Use.OPERAND))
    if _SETS_FLAGS.fullmatch(mnemonic):
        writes.append((FLAGS, ARITHMETIC))
    elif _SETS_LANE_FLAGS.fullmatch(mnemonic):
        writes.append((LANE_FLAGS, ARITHMETIC))
    return Instruction(text, units, tuple(reads), tuple(writes))


def conditional(if_then: str, text: str) -> Instruction | None:
    """An IT and the one instruction that it covers move together."""
    mnemonic, _, operands = text.partition(" ")
    covered = parse(f"{mnemonic.removesuffix(if_then.split()[1])} {operands}")
    if not covered:
        return None
    kept = [(name, Use.OPERAND) for name, _ in covered.writes]  # a result stays as it was if the condition fails
    writes = tuple((name, SLOW) for name, _ in covered.writes)
    reads = (*covered.reads, *kept, (FLAGS, Use.OPERAND))
    return Instruction(f"{if_then}\n{text}", Unit.ALONE, reads, writes, covered.access)
