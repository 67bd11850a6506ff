"""The builds for which NAME_STACK_SIZE is a bound, and the deepest stack that a model's code can reach in one."""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from budget.call_graph import CallGraph, Depth
from nnbake.common.files import write_files

_ZIG = (sys.executable, "-m", "ziglang", "cc", "-fno-sanitize=all", "-fno-stack-protector", "-fno-unwind-tables")
_ARM = {  # the flags of GCC and Clang, and Zig's name for the same processor
    "cortex-m0": ("-mcpu=cortex-m0", "cortex_m0"),
    "cortex-m3": ("-mcpu=cortex-m3", "cortex_m3"),
    "cortex-m4": ("-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard", "cortex_m4+vfp4d16sp"),
    "cortex-m7": ("-mcpu=cortex-m7 -mfpu=fpv5-d16 -mfloat-abi=hard", "cortex_m7+fp_armv8d16"),
    "cortex-m33": ("-mcpu=cortex-m33 -mfpu=fpv5-sp-d16 -mfloat-abi=hard", "cortex_m33+dsp+fp_armv8d16sp"),
}
_RISCV = ("-target", "riscv32-freestanding", "-mcpu=generic_rv32+m+c")

CORES = (*_ARM, "riscv32")
COMPILERS = ("gcc", "clang", "zig")  # Zig holds a newer Clang, and is the only one here that links RISC-V.
LEVELS = ("-O0", "-Og", "-O1", "-O2", "-O3", "-Os")


@dataclass(frozen=True)
class Proof:
    deepest: Depth
    bound: int  # NET_STACK_SIZE, as this build's preprocessor sees it

    @property
    def spare(self) -> int:
        return self.bound - self.deepest.size

    def __str__(self) -> str:
        return f"is {'within' if self.spare >= 0 else 'OVER'} {self.bound} at {self.deepest}"


@dataclass(frozen=True)
class Build:
    compiler: str
    core: str
    flags: str

    def __str__(self) -> str:
        return f"{self.compiler} {self.flags} for {self.core}"

    def prove(self, files: Mapping[str, str]) -> Proof:
        """Arm code is linked with newlib and libgcc, and RISC-V code with Zig's runtime."""
        entries = ["net_run", "net_reset", *(["net_self_test"] if "net_self_test" in files["net.h"] else [])]
        roots = ", ".join(f"(const void *){name}" for name in [*entries, "NET_STACK_SIZE"])
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_files(folder, {**files, "all.c": f'#include "net.c"\nconst void *const roots[] = {{{roots}}};\n'})
            linker = (*_ZIG, *_RISCV, "-O2") if self.core == "riscv32" else (*self._gcc(), "-nostartfiles")
            for command in (
                [*self._compiler(), *self.flags.split(), "-ffunction-sections", "-c", "all.c", "-o", "net.o"],
                [*linker, "-g", "-Wl,--gc-sections,-e,roots", "net.o", "-o", "net.elf"],
            ):
                subprocess.run(command, cwd=folder, check=True, capture_output=True)
            graph = CallGraph(folder / "net.elf")
            return Proof(max(map(graph.deepest, entries)), _last_word(folder / "net.elf", "roots"))

    def _gcc(self) -> tuple[str, ...]:
        return "arm-none-eabi-gcc", "-mthumb", *_ARM[self.core][0].split()

    def _compiler(self) -> tuple[str, ...]:
        if self.compiler == "gcc":
            return self._gcc()
        if self.core == "riscv32":
            return *_ZIG, *_RISCV
        flags, zig_name = _ARM[self.core]
        if self.compiler == "clang":
            return "clang", "--target=arm-none-eabi", "-ffreestanding", *flags.split()
        return *_ZIG, "-target", f"thumb-freestanding-eabi{'hf' if 'hard' in flags else ''}", f"-mcpu={zig_name}"


def _last_word(path: Path, array: str) -> int:
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        table = elf.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        symbol = next(symbol for symbol in table.iter_symbols() if symbol.name == array)
        section = elf.get_section(symbol["st_shndx"])
        end = symbol["st_value"] + symbol["st_size"] - section["sh_addr"]
        return int.from_bytes(section.data()[end - 4 : end], "little")
