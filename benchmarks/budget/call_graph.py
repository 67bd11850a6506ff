"""The most stack that a function of a linked program can take, on any path, for Thumb and RISC-V.

It is read from the disassembly, so it covers assembly routines and library code, of which `-fstack-usage` knows
nothing. A function's frame is the sum of all its moves of the stack pointer downwards. That is an upper bound, as the
depth at any one instruction is the same whichever way it was reached. What has no such bound raises `Unbounded`.
"""

import re
import subprocess
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

_INSTRUCTION_SETS = {  # each takes in all the cores of its kind
    "EM_ARM": ("--triple=thumbv8m.main", "--mattr=+dsp,+fp-armv8"),
    "EM_RISCV": ("--mattr=+m,+c",),
}
_PADDING = {("nop", ""), ("mov", "r8, r8"), ("movs", "r0, r0")}
_LABEL = re.compile(r"([0-9a-f]+) <([^$.].*)>:")  # names that start with $ or . are not those of functions
_INSTRUCTION = re.compile(r" *([0-9a-f]+): *\t([a-z][\w.]*|<unknown>)\t?([^@]*)(?:@ (.*))?")
_LITERAL = re.compile(r" *([0-9a-f]+):.*\.word\t0x([0-9a-f]+)")
_CONDITION = r"(eq|ne|lt|le|gt|ge|hi|lo|hs|ls|mi|pl|vs|vc)?"
_CALL = re.compile(rf"bl{_CONDITION}|jal")
_JUMP = re.compile(rf"b{_CONDITION}[uz]?|cbn?z|j")
_TARGET = re.compile(r"0x([0-9a-f]+) <")
_ONLY_READS = re.compile(r"(v?ldm|v?stm|str|cmp|s[bhw]$)")  # with sp as the first operand


class Unbounded(Exception):
    """The code recurses, calls through a pointer, or moves the stack pointer by an amount that is not known."""


class Instruction(NamedTuple):
    address: int
    mnemonic: str  # without a width, such as .w
    operands: str
    comment: str


class Depth(NamedTuple):
    size: int
    frames: tuple[tuple[str, int], ...]  # the functions on the deepest path, each with what it adds

    def __str__(self) -> str:
        return f"{self.size} bytes: " + " > ".join(f"{name} ({size})" for name, size in self.frames)


@dataclass(eq=False)
class Function:
    name: str
    address: int
    code: list[Instruction] = field(default_factory=list)

    def append(self, instruction: Instruction) -> None:
        """RISC-V reaches a far function with AUIPC and a jump through that register. The pair is kept as one jump."""
        if self.code and self.code[-1].mnemonic == "auipc" and instruction.mnemonic in ("jalr", "jr"):
            upper = self.code.pop()
            offset = instruction.operands.partition("(")[0] if "(" in instruction.operands else "0"
            target = (upper.address + (int(upper.operands.split(", ")[1]) << 12) + int(offset)) % (1 << 32)
            instruction = Instruction(upper.address, instruction.mnemonic.removesuffix("r"), f"{target:#x} <>", "")
        self.code.append(instruction)


class CallGraph:
    def __init__(self, elf: Path) -> None:
        self._functions: list[Function] = []
        self._literals: dict[int, int] = {}
        with elf.open("rb") as stream:
            instruction_set = _INSTRUCTION_SETS[ELFFile(stream)["e_machine"]]
        command = ["llvm-objdump", "--disassemble", "--no-show-raw-insn", *instruction_set, str(elf)]
        for line in subprocess.check_output(command, text=True).splitlines():
            if label := _LABEL.fullmatch(line):
                self._functions.append(Function(label[2], int(label[1], 16)))
            elif literal := _LITERAL.match(line):
                self._literals[int(literal[1], 16)] = int.from_bytes(bytes.fromhex(literal[2]), signed=True)
            elif found := _INSTRUCTION.match(line):
                address, mnemonic, operands, comment = found.groups("")
                instruction = Instruction(int(address, 16), mnemonic.partition(".")[0], operands.strip(), comment)
                self._functions[-1].append(instruction)
        self._functions.sort(key=lambda function: function.address)
        self._deepest_of: dict[Function, Depth] = {}

    def deepest(self, name: str) -> Depth:
        (function,) = (function for function in self._functions if function.name == name)
        return self._deepest(function, ())

    def _deepest(self, function: Function, callers: tuple[Function, ...]) -> Depth:
        if function in callers:
            raise Unbounded(f"{function.name} is recursive")
        if function not in self._deepest_of:
            drops = [self._drop(function, position) for position in range(len(function.code))]
            frame = sum(drops)
            prologue = next((position for position, drop in enumerate(drops) if drop), 0)
            paths = [Depth(frame, ((function.name, frame),))]
            for position, callee in self._callees(function):
                is_early = position < prologue and not any(map(self._stays_inside, function.code[:prologue]))
                own, below = 0 if is_early else frame, self._deepest(callee, (*callers, function))
                paths.append(Depth(own + below.size, ((function.name, own), *below.frames)))
            self._deepest_of[function] = max(paths)
        return self._deepest_of[function]

    def _at(self, address: int) -> Function:
        return self._functions[bisect_right(self._functions, address, key=lambda function: function.address) - 1]

    def _stays_inside(self, instruction: Instruction) -> bool:
        """A jump within the function could skip code, which may then be reached after the prologue."""
        target = _TARGET.search(instruction.operands)
        return bool(target and self._at(int(target[1], 16)) is self._at(instruction.address))

    def _callees(self, function: Function) -> Iterator[tuple[int, Function]]:
        """Jumping or running on into another function counts as calling it."""
        for position, (_, mnemonic, operands, _) in enumerate(function.code):
            if mnemonic.startswith(("blx", "jalr")):
                raise Unbounded(f"{function.name} calls through a register")
            if (_CALL.fullmatch(mnemonic) or _JUMP.fullmatch(mnemonic)) and (target := _TARGET.search(operands)):
                address = int(target[1], 16)
                if self._at(address) is not function or (address == function.address and _CALL.fullmatch(mnemonic)):
                    yield position, self._at(address)
        code = [each for each in function.code if (each.mnemonic, each.operands) not in _PADDING]
        if function.name.startswith("__") and not _ends_the_flow(code[-1]):  # as libgcc's subtraction does
            yield len(function.code), self._functions[self._functions.index(function) + 1]

    def _drop(self, function: Function, position: int) -> int:
        """Return the bytes by which an instruction moves the stack pointer down."""
        _, mnemonic, operands, _ = function.code[position]
        if mnemonic == "<unknown>":
            raise Unbounded(f"{function.name} has an instruction that cannot be read")
        if mnemonic.startswith(("push", "vpush")) or (mnemonic.startswith(("stmdb", "vstmdb")) and "sp!" in operands):
            return sum(8 if name[0] == "d" else 4 for name in re.findall(r"\w+", operands.partition("{")[2]))
        if indexed := re.search(r"\[sp, #-(\w+)\]!|\[sp\], #-(\w+)", operands):
            return int(indexed[1] or indexed[2], 0)
        if not operands.startswith("sp,") or _ONLY_READS.match(mnemonic):
            return 0
        if moved := re.fullmatch(r"sp, (?:sp, )?#?(-?\w+)(?:, sp)?", operands):
            amount = self._value(function, position, moved[1])
            if amount is not None and mnemonic.startswith(("add", "sub")):
                return max(amount if mnemonic.startswith("sub") else -amount, 0)
        if re.match(r"sp, (r7|s0)\b", operands) or (mnemonic == "mov" and _pops_soon(function.code[position:])):
            return 0  # An epilogue restores it from the frame pointer.
        raise Unbounded(f"{function.name} has `{mnemonic} {operands}`")

    def _value(self, function: Function, position: int, operand: str) -> int | None:
        """Thumb-1 has no large immediates, so it loads the size of a large frame from a literal."""
        if re.fullmatch(r"-?(0x[0-9a-f]+|\d+)", operand):
            return int(operand, 0)
        for earlier in reversed(function.code[max(position - 4, 0) : position]):
            if earlier.operands.startswith(f"{operand},"):
                if earlier.mnemonic == "ldr" and "[pc" in earlier.operands:
                    return self._literals[int(earlier.comment.split()[0], 16)]
                if earlier.mnemonic in ("movs", "lsls"):
                    return self._shifted(function, function.code.index(earlier))
                break
        return None

    def _shifted(self, function: Function, position: int) -> int | None:
        _, *sources = function.code[position].operands.replace("#", "").split(", ")
        value = self._value(function, position, sources[0])
        return None if value is None else value << int(sources[1] if sources[1:] else "0", 0)


def _ends_the_flow(instruction: Instruction) -> bool:
    _, mnemonic, operands, _ = instruction
    writes_pc = mnemonic in ("pop", "ldm", "ldr", "mov") and re.search(r"^pc,|pc\}", operands)
    return bool(writes_pc) or mnemonic in ("b", "bx", "bl", "udf", "trap", "j", "jr", "ret", "unimp")


def _pops_soon(code: list[Instruction]) -> bool:
    return any(instruction.mnemonic in ("pop", "vpop") for instruction in code[1:4])
