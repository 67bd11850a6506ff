"""Turning the Thumb-2 text of a template into C string literals for the ASSEMBLY macro of prelude.c.j2.

It drops `@` comments, and picks encodings that keep 32-bit instructions word-aligned: a Cortex-M4 loses a cycle on
three in a row that are not. It also expands these pseudo-instructions:

    li rd, #any
    addi rd, rn, #any
    cmpi rn, rd, #any   compares rn, and overwrites rd if the value does not fit in the instruction
    words_at r0, r1     first in a routine: its word accesses are aligned if these registers are
    words_anywhere      first in a routine: some of its word accesses are not aligned
    read_only r0, r1    what it loads through these registers, it never stores to, so those loads may pass its stores
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, takewhile

from nnbake.backends.dsp.issue_order import for_dual_issue

GREATEST_OFFSET = 4095  # of a load or store from its base register
LONGEST_ADVANCE = 255  # bytes by which a load or store can move its base
SHORT_LOAD_REACH = 124  # the greatest offset of a 16-bit load
LDM_BYTES = 32  # that one turn of a copying loop moves
CACHE_LINE_BYTES = 32  # that one PLD fetches
C_SLOWDOWN = 4  # where an offset is out of reach, or a form has no assembly, and a routine's C twin runs instead

_SHORT_BRANCH = 62  # instructions that a 16-bit conditional branch can always span
_LOW = r"r[0-7]"
_ALWAYS_NARROW = re.compile(r"(it[te]*|cbn?z|bx|blx|nop)\b")
_NARROW = re.compile(
    rf"(mov(eq|ne|lt|le|gt|ge|hi|lo|hs|ls|mi|pl)?|cmp|add) \w+, \w+$"
    rf"|(ldm|stm) {_LOW}!, \{{ ?({_LOW}[,\- ]*)+\}}$"
    rf"|(push|pop) \{{ ?(({_LOW}|lr|pc)[,\- ]*)+\}}$"
    rf"|(ldr|str)s?[bh]? {_LOW}, \[{_LOW}, {_LOW}\]$"
    rf"|(adds|subs) {_LOW}, {_LOW}, {_LOW}$"
    rf"|(sxtb|sxth|uxtb|uxth) {_LOW}, {_LOW}$"
    rf"|(lsls|lsrs|asrs) {_LOW}, {_LOW}, #\d+$"
)
_NARROW_WITH_IMMEDIATE = [  # pattern, unit, greatest value
    (re.compile(rf"(?:ldr|str) {_LOW}, \[{_LOW}(?:, #(\d+))?\]$"), 4, SHORT_LOAD_REACH),
    (re.compile(rf"(?:ldr|str)h {_LOW}, \[{_LOW}(?:, #(\d+))?\]$"), 2, 62),
    (re.compile(rf"(?:ldr|str)b {_LOW}, \[{_LOW}(?:, #(\d+))?\]$"), 1, 31),
    (re.compile(rf"(?:ldr|str) {_LOW}, \[sp(?:, #(\d+))?\]$"), 4, 1020),
    (re.compile(rf"add {_LOW}, sp, #(\d+)$"), 4, 1020),
    (re.compile(r"(?:add|sub) sp, (?:sp, )?#(\d+)$"), 4, 508),
    (re.compile(rf"(?:adds|subs|movs|cmp) {_LOW}, #(\d+)$"), 1, 255),
]
_BRANCH = re.compile(r"b(eq|ne|lt|le|gt|ge|hi|lo|hs|ls|cc|cs|mi|pl)? \d+[bf]$")
_TWO_OPERANDS = re.compile(r"^(adds?|subs) (\w+), (?=#?\w+$)")  # Clang takes their wide forms only with three
_PSEUDO = re.compile(r"(li|addi|cmpi) (\w+), (?:(\w+), )?#(-?\d+)$")


def cycles_of(code: Sequence[str]) -> int:
    """On a Cortex-M4, each run of loads in straight code takes a cycle more than its length."""
    return len(code) + sum("ldr" in line and "ldr" not in before for before, line in pairwise(["", *code]))


def _is_modified_immediate(value: int) -> bool:
    value &= 0xFFFFFFFF
    byte, upper = value & 0xFF, (value >> 8) & 0xFF
    if value in (byte * 0x01010101, byte * 0x00010001, upper * 0x01000100):
        return True
    lowest_bit = value & -value
    return value // lowest_bit < 256


def _load_immediate(register: str, value: int) -> Iterator[str]:
    if _is_modified_immediate(value):
        yield f"mov {register}, #{value & 0xFFFFFFFF}"
    elif _is_modified_immediate(~value):
        yield f"mvn {register}, #{~value & 0xFFFFFFFF}"
    else:
        yield f"movw {register}, #{value & 0xFFFF}"
        if value >> 16:
            yield f"movt {register}, #{(value >> 16) & 0xFFFF}"


def _add_immediate(target: str, source: str, value: int) -> Iterator[str]:
    mnemonic, left = ("sub", -value) if value < 0 else ("add", value)
    if not left and target != source:
        yield f"mov {target}, {source}"
    while left:
        part = left if left <= GREATEST_OFFSET else left & (0xFF << (left.bit_length() - 8))
        yield f"{mnemonic}{'' if _is_modified_immediate(part) else 'w'} {target}, {source}, #{part}"
        source, left = target, left - part


def _compare_immediate(register: str, spare: str, value: int) -> Iterator[str]:
    if _is_modified_immediate(value):
        yield f"cmp {register}, #{value}"
    else:
        yield from _load_immediate(spare, value)
        yield f"cmp {register}, {spare}"


def _instructions(text: str) -> Iterator[str]:
    """Labels and real instructions come one at a time."""
    for line in text.splitlines():
        label, colon, statement = " ".join(line.partition("@")[0].split()).rpartition(":")
        if colon:
            yield f"{label}:"
        statement = statement.strip()
        if pseudo := _PSEUDO.match(statement):
            name, first, second, value = pseudo.groups()
            if name == "li":
                yield from _load_immediate(first, int(value))
            else:
                yield from (_add_immediate if name == "addi" else _compare_immediate)(first, second, int(value))
        elif statement:
            yield statement


@lru_cache(1 << 14)  # Routines have most of their lines in common.
def _can_be_narrow(line: str) -> bool:
    if _ALWAYS_NARROW.match(line) or _NARROW.match(line):
        return True
    for pattern, unit, greatest in _NARROW_WITH_IMMEDIATE:
        if match := pattern.match(line):
            value = int(match[1] or 0)
            return value % unit == 0 and value <= greatest
    return False


def _is_short_branch(lines: list[str], position: int) -> bool:
    if not _BRANCH.match(lines[position]):
        return False
    target = lines[position].rpartition(" ")[2]
    ahead, behind = lines[position : position + _SHORT_BRANCH], lines[max(position - _SHORT_BRANCH, 0) : position]
    return f"{target[:-1]}:" in (ahead if target.endswith("f") else behind)


def _aligned(lines: list[str]) -> Iterator[str]:
    """16-bit encodings are kept only in pairs, with no label and at most two 32-bit instructions between them."""
    narrow = [_can_be_narrow(line) or _is_short_branch(lines, position) for position, line in enumerate(lines)]

    def has_partner(position: int) -> bool:
        following = takewhile(lambda at: not lines[at].endswith(":"), range(position + 1, len(lines))[:3])
        return position + 1 == len(lines) or any(narrow[at] for at in following)

    misaligned = False
    for position, line in enumerate(lines):
        if line.endswith(":"):
            if misaligned:
                yield "nop"
            misaligned = False
        elif narrow[position] and (misaligned or has_partner(position) or _ALWAYS_NARROW.match(line)):
            misaligned = not misaligned
        elif narrow[position] or _BRANCH.match(line):
            line = _TWO_OPERANDS.sub(r"\1 \2, \2, ", line).replace(" ", ".w ", 1)
        yield line


@lru_cache(64)  # unrolled steps ask for the same routine again and again
def c_string_lines(text: str, dual_issue: bool) -> str:
    lines, guards = list(_instructions(text)), []
    if lines[0] == "words_anywhere":
        guards, lines = ["WORDS_ANYWHERE"], lines[1:]
    elif lines[0].startswith("words_at "):
        guards, lines = [f'WORDS_AT("{register.strip(",")}")' for register in lines[0].split()[1:]], lines[1:]
    read_only = lines.pop(0).replace(",", "").split()[1:] if lines[0].startswith("read_only ") else []
    if dual_issue:
        lines = for_dual_issue(lines, frozenset(read_only))
    literals = [f'"{line}\\n"' if line.endswith(":") else f'"  {line}\\n"' for line in _aligned(lines)]
    return "\n".join(f"    {line}" for line in guards + literals)
