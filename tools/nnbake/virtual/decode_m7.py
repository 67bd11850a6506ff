"""How the Cortex-M7 issues an instruction: the units that it needs, and when it reads and writes its registers.

The names in capitals are those of native/m7_state.h, which explains them.
"""

import functools
import re
from typing import Any, NamedTuple

import capstone
from capstone import arm as cs

from nnbake.virtual.decode import describe, disassemble, it_length, memory_operand, name_of, register_numbers
from nnbake.virtual.hooks import load_hooks

_PC = 15
_MOST_READS = 6
_FLOAT_MAC = r"v(n?ml|fn?m)[as]"
_NO_RESULT = r"cm[pn]|tst|teq|vcmpe?|v?msr|cbn?z|bl?x"
_LONG_MULTIPLY = r"[su]mull"
_LONG_ACCUMULATE = r"[su]m(lal.*|aal|lsldx?)"
_ONE_SOURCE = r"mov[ws]?|mvn|adr|rrx|clz|rev.*|rbit|[su]xt[bh].*|v.*"

_CYCLES = {"sdiv": 7, "udiv": 7, "vdiv": 16, "vsqrt": 14, "tbb": 2, "tbh": 2}  # Any other instruction takes one.
_DOUBLE_CYCLES = {"vadd": 2, "vsub": 2, "vmul": 5, "vnmul": 5, "vdiv": 30, "vsqrt": 30}
_DOUBLE_MAC_CYCLES = 7


class _Class(NamedTuple):
    names: str  # a regular expression
    traits: str
    writer: str
    roles: str  # of the sources in order; the last also stands for any further ones


# The first class that matches counts.
_CLASSES = (
    _Class(r"mul|ml[as]|[su]m(ul|la|ls|aal|ua|us|m).*", "MULTIPLIER_OR_STORE", "PRODUCT", "FACTOR FACTOR ADDEND"),
    _Class(r"[su]div", "ALONE", "LATE_ALU", "FACTOR"),
    _Class(r"[su]sat(16)?|qd(add|sub)", "FIRST_OF_PAIR SHIFTER", "SLOW", "SHIFTED"),
    _Class(r"u?q(add|sub|asx|sax).*|usada?8", "FIRST_OF_PAIR", "SLOW", "OPERAND OPERAND ADDEND"),
    _Class(r"[su]xta.*|pkhbt|bfi", "FIRST_OF_PAIR SHIFTER", "LATE_ALU", "BESIDE_SHIFTED SHIFTED"),
    _Class(r"[su]bfx|pkhtb|rev.*|rbit", "FIRST_OF_PAIR SHIFTER", "LATE_ALU", "SHIFTED"),
    _Class(r"bfc", "FIRST_OF_PAIR SHIFTER", "LATE_ALU", "OPERAND"),
    _Class(r"[su]xt.*|[su]h?(add|sub|asx|sax)(8|16)?|sel|clz", "FIRST_OF_PAIR", "LATE_ALU", "OPERAND"),
    _Class(r"ls[lr]|asr|ror", "SHIFTS", "LATE_ALU", "OPERAND"),
    _Class(r"(add|sub|mov)[ws]?|adr", "ADDS", "LATE_ALU", "OPERAND"),
    _Class(r"movt", "", "LATE_ALU", "ADDEND"),
    _Class(r"vfn?m[as]", "FLOAT_UNIT FLOAT_MAC", "FUSED_MAC", "ADDEND FACTOR"),
    _Class(r"vn?ml[as]", "FLOAT_UNIT FLOAT_MAC", "CHAINED_MAC", "ADDEND FACTOR"),
    _Class(r"vadd|vsub", "FLOAT_UNIT AFTER_FLOAT_MAC", "FLOAT", "OPERAND"),
    _Class(r"vmov", "FLOAT_MOVE", "FLOAT", "OPERAND"),
    _Class(r"vcmpe?", "FLOAT_UNIT", "LATE_ALU", "OPERAND"),
    _Class(r"v?mrs|v?msr|[di][sm]b|cps", "ALONE", "LATE_ALU", "OPERAND"),
    _Class(r"v.*", "FLOAT_UNIT", "FLOAT", "OPERAND"),
    _Class(r".*", "", "LATE_ALU", "OPERAND"),
)


class _Issue(NamedTuple):
    traits: set[str]
    writer: str
    reads: list[tuple[int, str]]  # each register, with its role
    results: list[int]
    cycles: int
    accesses: int = 0
    stride: int = 4


@functools.cache
def describe_issue(code: bytes) -> dict[str, Any]:
    """Return the fields of the instruction's Issue."""
    hooks, common, decoded = load_hooks(), describe(code), disassemble(code)
    if decoded is None:
        return {"cycles": 1, "covers": it_length(code)}
    transfers = memory_operand(decoded) or common["kind"] == hooks.MULTI
    issue = _transfer(decoded, common) if transfers else _operation(decoded)
    traits = issue.traits | (_branch_traits(decoded) if common["refill"] else set())
    reads = [(register, getattr(hooks, role)) for register, role in issue.reads[:_MOST_READS]]
    return {
        "traits": sum(getattr(hooks, trait) for trait in traits),
        "writer": getattr(hooks, issue.writer),
        "reads": reads,
        "read_count": len(reads),
        "results": sum(1 << register for register in set(issue.results) - {_PC}),
        "cycles": issue.cycles,
        "accesses": issue.accesses,
        "stride": issue.stride,
    }


def _branch_traits(decoded: capstone.CsInsn) -> set[str]:
    if decoded.mnemonic in ("b", "b.w", "bl"):
        return {"BRANCH_UNIT", "ALWAYS_TAKEN"}
    return {"BRANCH_UNIT", "ALONE"} if decoded.mnemonic in ("tbb", "tbh") else {"BRANCH_UNIT"}


def _transfer(decoded: capstone.CsInsn, common: dict[str, int]) -> _Issue:
    """Describe a load, a store or a preload. Its first read is the base."""
    name, operands, memory = name_of(decoded), decoded.operands, memory_operand(decoded)
    on_stack, floating = name.endswith(("push", "pop")), name.startswith("v")
    if memory:
        address, listed = [memory.mem.base, memory.mem.index], operands
    elif on_stack:
        address, listed = [cs.ARM_REG_SP], operands
    else:
        address, listed = [operands[0].reg], operands[1:]
    reads = list(zip(register_numbers(address), ("ADDRESS", "INDEX"), strict=False))
    if name in ("pld", "pli"):  # No figure from a chip supports more than this one form.
        preloads = name == "pld" and len(reads) == 1
        return _Issue({"PRELOADS"} if preloads else set(), "WORD_LOAD", reads, [], cycles=1, accesses=preloads)

    registers = _registers(listed)
    moved = register_numbers(registers)
    traits, cycles = {"FLOAT_MOVE"} if floating else set(), _CYCLES.get(name, 1)
    if common["kind"] == load_hooks().MULTI:
        traits, cycles = {"ALONE", "AFTER_FLOAT_MAC"} if floating else {"ALONE"}, (len(moved) + 1) // 2
    if on_stack or re.search(r"!|\],", decoded.op_str):
        traits.add("WRITES_BACK")
    stride = 8 if len(moved) > len(registers) else 4  # A double register moves in one access.
    accesses = common["count"] * 4 // stride
    if re.match(r"v?(st|push)", name):
        reads += [(register, "STORED") for register in moved[:2]]
        return _Issue(traits | {"STORES", "MULTIPLIER_OR_STORE"}, "WORD_LOAD", reads, [], cycles, accesses, stride)
    writer = "FLOAT_LOAD" if floating else "WORD_LOAD" if common["width"] == 4 else "SLOW"
    return _Issue(traits, writer, reads, moved, cycles, accesses, stride)


def _operation(decoded: capstone.CsInsn) -> _Issue:
    """Describe an instruction that accesses no memory."""
    hooks, operands = load_hooks(), decoded.operands
    name = decoded.mnemonic.partition(".")[0] if decoded.mnemonic.startswith("v") else name_of(decoded)
    found = next(each for each in _CLASSES if re.fullmatch(each.names, name))
    traits, writer, roles = set(found.traits.split()), found.writer, found.roles.split()
    results, sources = _results_and_sources(decoded, name)
    if traits <= {"ADDS"} and decoded.size == 4:
        if _has_shifted_operand(decoded):
            traits, roles = {"SHIFTER"}, ["BESIDE_SHIFTED", "SHIFTED"] if len(sources) > 1 else ["SHIFTED"]
        elif _has_rotated_constant(decoded):
            traits = {"SHIFTER"}
    reads = [(register, roles[min(place, len(roles) - 1)]) for place, register in enumerate(sources)]

    if name == "vmov":
        writer = "LATE_ALU" if results[0] < hooks.FIRST_FLOAT else "FLOAT"
        traits |= {"ALONE"} if len(operands) > 2 else set()
        traits |= set() if sources else {"AFTER_FLOAT_MAC"}
    elif name == "vmrs":
        reads.append((hooks.FLOAT_FLAGS, "OPERAND"))
    elif name.startswith("vcmp"):
        results = [hooks.FLOAT_FLAGS]
    elif re.fullmatch(r"adc|sbc|rrx|vsel.*", name):
        reads.append((hooks.FLAGS, "OPERAND"))
    if decoded.update_flags or "apsr" in decoded.op_str.lower():
        traits.add("SETS_FLAGS")
    cycles = _CYCLES.get(name, 1)
    if ".f64" in decoded.mnemonic:
        cycles = _DOUBLE_MAC_CYCLES if "FLOAT_MAC" in traits else _DOUBLE_CYCLES.get(name, 1)
    return _Issue(traits, writer, reads, results, cycles)


def _results_and_sources(decoded: capstone.CsInsn, name: str) -> tuple[list[int], list[int]]:
    """Capstone's own lists of registers read and written are incomplete, so this goes by the order of the operands."""
    operands = decoded.operands
    moves_two = name == "vmov" and len(operands) > 2 and not decoded.op_str.startswith("d")
    if moves_two or re.fullmatch(f"{_LONG_MULTIPLY}|{_LONG_ACCUMULATE}", name):
        count = 2
    else:
        count = 0 if re.fullmatch(_NO_RESULT, name) else 1
    results, sources = (register_numbers(_registers(part)) for part in (operands[:count], operands[count:]))
    short_form = len(operands) == 2 and not re.fullmatch(_ONE_SOURCE, name) and not _has_shifted_operand(decoded)
    if short_form or re.fullmatch(f"movt|bf[ic]|{_FLOAT_MAC}", name):
        return results, results + sources
    return results, sources + results if re.fullmatch(_LONG_ACCUMULATE, name) else sources


def _registers(operands: list[cs.ArmOp]) -> list[int]:
    return [operand.reg for operand in operands if operand.type == cs.ARM_OP_REG]


def _has_shifted_operand(decoded: capstone.CsInsn) -> bool:
    return any(operand.shift.type for operand in decoded.operands)


def _has_rotated_constant(decoded: capstone.CsInsn) -> bool:
    """Whether this is data processing with a modified immediate (Armv7-M manual, A5.3.1) that is a rotated byte."""
    first, second = (int.from_bytes(decoded.bytes[start : start + 2], "little") for start in (0, 2))
    modified_immediate = first & 0xFA00 == 0xF000 and not second & 0x8000
    return modified_immediate and bool(first & 0x400 or second & 0x4000)
