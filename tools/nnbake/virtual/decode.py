"""What the hooks need to know of a Thumb instruction: its registers, its memory access and its cost on a Cortex-M4."""

import functools
import re
from collections.abc import Iterable

import capstone
from capstone import arm as cs
from unicorn import arm_const as uc

from nnbake.virtual.hooks import load_hooks

Fields = dict[str, int]  # of an Instruction in native/machine.h

_NAMES = [*(f"R{number}" for number in range(13)), "SP", "LR", "PC"]
_BITS = {getattr(cs, f"ARM_REG_{name}"): 1 << number for number, name in enumerate(_NAMES)}
_FIRST_FLOAT = len(_NAMES)
_NUMBERS = {  # Capstone also decodes d16 to d31, which no Cortex-M has.
    **{getattr(cs, f"ARM_REG_{name}"): [number] for number, name in enumerate(_NAMES)},
    **{getattr(cs, f"ARM_REG_S{n}"): [_FIRST_FLOAT + n] for n in range(32)},
    **{getattr(cs, f"ARM_REG_D{n}"): [_FIRST_FLOAT + 2 * n, _FIRST_FLOAT + 2 * n + 1] for n in range(16)},
}
_IN_UNICORN = {getattr(cs, f"ARM_REG_{name}"): getattr(uc, f"UC_ARM_REG_{name}") for name in _NAMES}
_FUSED = ("vmla", "vmls", "vnmla", "vnmls", "vfma", "vfms", "vfnma", "vfnms")

# The Cortex-M4's cycles with no wait states. Any other instruction takes one.
_LOAD_CYCLES = 2
_STORE_CYCLES = 1
_SLOW_STORE_CYCLES = 2  # with an index register, or from a float register
_DOUBLE_TRANSFER_CYCLES = 3
_PAIR_MOVE_CYCLES = 2  # between two core registers and the FPU
_SLOW_CYCLES = {"sdiv": 7, "udiv": 7, "vdiv": 14, "vsqrt": 14} | dict.fromkeys(_FUSED, 3)

_FLOAT_ARITHMETIC = ("vadd", "vsub", "vmul", "vnmul", "vdiv", "vsqrt", "vcvt", *_FUSED)

_disassembler = capstone.Cs(
    capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8
)
_disassembler.detail = True


def size_of(code: bytes) -> int:
    """The length of the instruction that `code` starts with."""
    return 4 if code[1] >= 0xE8 else 2


def it_length(code: bytes) -> int:
    """How many instructions are made conditional by the `it` that `code` starts with; 0 for any other instruction."""
    mask = code[0] & 0xF
    if code[1] != 0xBF or not mask:
        return 0
    return len(f"{mask:04b}".rstrip("0"))  # The mask's lowest set bit marks the block's last instruction.


@functools.lru_cache(maxsize=1)  # Some cores ask twice in a row.
def disassemble(code: bytes) -> capstone.CsInsn | None:
    """Return None for an undefined instruction, and for `it`: Capstone would remember that, and misread the next."""
    return None if it_length(code) else next(_disassembler.disasm(code, 0, 1), None)


def needs_dsp(code: bytes) -> bool:
    decoded = disassemble(code)
    return decoded is not None and any(map(decoded.group, (cs.ARM_GRP_THUMB2DSP, cs.ARM_GRP_T2EXTRACTPACK)))


def name_of(decoded: capstone.CsInsn) -> str:
    name: str = decoded.mnemonic.removesuffix(".w") if decoded.id == cs.ARM_INS_HINT else decoded.insn_name()
    return name


def memory_operand(decoded: capstone.CsInsn) -> cs.ArmOp | None:
    return next((operand for operand in decoded.operands if operand.type == cs.ARM_OP_MEM), None)


def register_numbers(registers: Iterable[int]) -> list[int]:
    """Number Capstone's registers as r0 to r15 and then s0 to s31, of which a double is two. Others are left out."""
    return [number for register in registers for number in _NUMBERS.get(register, ())]


@functools.cache
def describe(code: bytes) -> Fields:
    """The fields that follow from the encoding alone; `base` may still be the PC."""
    hooks = load_hooks()
    fields = {"size": len(code), "kind": hooks.PLAIN, "cycles": 1, "base": 0, "offset": 0}
    if it_length(code):
        return fields | {"kind": hooks.IF_THEN}
    decoded = disassemble(code)
    if decoded is None:  # Unicorn will raise the fault
        return fields
    name, memory = name_of(decoded), memory_operand(decoded)
    written = _mask(*decoded.regs_access()[1])
    moves_a_pair = name == "vmov" and len(decoded.operands) > 2
    fields["cycles"] = _PAIR_MOVE_CYCLES if moves_a_pair else _SLOW_CYCLES.get(name, 1)
    if re.match(r"v?(ldm|stm|push|pop)", name):
        fields |= _multiple_transfer(decoded, name)
        if name in ("vpush", "vpop"):  # Capstone does not list SP for these.
            written |= _mask(cs.ARM_REG_SP)
    elif memory and name in ("pld", "pli"):
        fields |= {"base": _IN_UNICORN[memory.mem.base], "offset": memory.mem.disp}
    elif memory:
        fields |= _single_transfer(decoded, name, memory)
        if re.search(r"\][!,]", decoded.op_str):
            written |= _mask(memory.mem.base)
    if name.startswith("v"):
        fields |= _float_registers(decoded, name)
    return fields | {
        "written_regs": written,
        "refill": _refill(name, written, fields["kind"] != hooks.PLAIN),
        "traits": _traits(name, written),
    }


def _mask(*registers: int) -> int:
    return sum({_BITS.get(register, 0) for register in registers})


def _float_registers(decoded: capstone.CsInsn, name: str) -> Fields:
    operands = decoded.operands
    if name.startswith(("vld", "vpop")):
        sources = []
    elif name.startswith(("vst", "vpush", "vcmp")):
        sources = operands
    else:
        sources = operands[1:]
    results = operands[:1] if name.startswith(_FLOAT_ARITHMETIC) else []
    return {"float_reads": _float_mask(sources), "float_result": _float_mask(results)}


def _float_mask(operands: list[cs.ArmOp]) -> int:
    """The mask has a bit for each of s0 to s31."""
    numbers = register_numbers(operand.reg for operand in operands if operand.type == cs.ARM_OP_REG)
    return sum({1 << number for number in numbers}) >> _FIRST_FLOAT


def _multiple_transfer(decoded: capstone.CsInsn, name: str) -> Fields:
    on_stack = name.endswith(("push", "pop"))
    base = cs.ARM_REG_SP if on_stack else decoded.operands[0].reg
    listed = decoded.operands if on_stack else decoded.operands[1:]
    words = sum(2 if cs.ARM_REG_D0 <= operand.reg <= cs.ARM_REG_D31 else 1 for operand in listed)
    return {
        "kind": load_hooks().MULTI,
        "cycles": 1 + words,
        "base": _IN_UNICORN[base],
        "offset": -4 * words if name.endswith(("push", "db")) else 0,
        "width": 4,
        "count": words,
        "address_regs": _mask(base),
    }


def _single_transfer(decoded: capstone.CsInsn, name: str, operand: cs.ArmOp) -> Fields:
    hooks, memory = load_hooks(), operand.mem
    double = name in ("ldrd", "strd") or decoded.op_str.startswith("d")
    if double:
        kind, cycles = hooks.MULTI, _DOUBLE_TRANSFER_CYCLES
    elif "str" in name:
        kind, cycles = hooks.STORE, _SLOW_STORE_CYCLES if memory.index or name == "vstr" else _STORE_CYCLES
    else:
        kind, cycles = hooks.LOAD, _LOAD_CYCLES
    shift = re.search(r"lsl #(\d)", decoded.op_str)
    return {
        "kind": kind,
        "cycles": cycles,
        "base": _IN_UNICORN[memory.base],
        "index": _IN_UNICORN.get(memory.index, 0),
        "shift": int(shift[1]) if shift else 0,
        "offset": 0 if "]," in decoded.op_str else memory.disp,
        "width": {"b": 1, "h": 2}.get(name.removesuffix("t")[-1], 4),
        "count": 2 if double else 1,
        "address_regs": _mask(memory.base, memory.index),
    }


def _refill(name: str, written: int, loads: bool) -> int:
    """Return the cycles that refilling the pipeline takes if the instruction branches."""
    if name in ("b", "bl", "cbz", "cbnz"):
        return 1
    if name in ("tbb", "tbh"):
        return 4
    if name in ("bx", "blx") or written & _BITS[cs.ARM_REG_PC]:
        return 3 if loads else 2
    return 0


def _traits(name: str, written: int) -> int:
    hooks = load_hooks()
    named = {
        "wfi": hooks.WAITS,
        "wfe": hooks.YIELDS,
        "yield": hooks.YIELDS,
        "bkpt": hooks.BREAKS,
        "cps": hooks.RECHECK,
        "msr": hooks.RECHECK,
    }
    traits: int = named.get(name, 0) | (hooks.USES_FPU if name[0] in "vf" else 0)
    return traits | (hooks.RECHECK if written & _BITS[cs.ARM_REG_SP] else 0)
