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
from nnbake.build.toolchain import CORE_FLAGS, ZIG_FLAGS
from nnbake.common.files import write_files

_ZIG = (sys.executable, "-m", "ziglang", "cc", "-fno-sanitize=all", "-fno-stack-protector", "-fno-unwind-tables")

CORES = tuple(ZIG_FLAGS)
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
        entries = [name for name in ("net_run", "net_push", "net_reset", "net_self_test") if name in files["net.h"]]
        roots = ", ".join(f"(const void *){name}" for name in [*entries, "NET_STACK_SIZE"])
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_files(folder, {**files, "all.c": f'#include "net.c"\nconst void *const roots[] = {{{roots}}};\n'})
            linker = (*self._compiler(), "-O2") if self.core == "riscv32" else (*self._gcc(), "-nostartfiles")
            for command in (
                [*self._compiler(), *self.flags.split(), "-ffunction-sections", "-c", "all.c", "-o", "net.o"],
                [*linker, "-g", "-Wl,--gc-sections,-e,roots", "net.o", "-o", "net.elf"],
            ):
                subprocess.run(command, cwd=folder, check=True, capture_output=True)
            graph = CallGraph(folder / "net.elf")
            return Proof(max(map(graph.deepest, entries)), _last_word(folder / "net.elf", "roots"))

    def _gcc(self) -> tuple[str, ...]:
        return "arm-none-eabi-gcc", *CORE_FLAGS[self.core]

    def _compiler(self) -> tuple[str, ...]:
        if self.compiler == "gcc":
            return self._gcc()
        if self.compiler == "clang" and self.core != "riscv32":
            return "clang", "--target=arm-none-eabi", "-ffreestanding", *CORE_FLAGS[self.core]
        return *_ZIG, *ZIG_FLAGS[self.core]


def _last_word(path: Path, array: str) -> int:
    with path.open("rb") as stream:
        elf = ELFFile(stream)
        table = elf.get_section_by_name(".symtab")
        assert isinstance(table, SymbolTableSection)
        symbol = next(symbol for symbol in table.iter_symbols() if symbol.name == array)
        section = elf.get_section(symbol["st_shndx"])
        end = symbol["st_value"] + symbol["st_size"] - section["sh_addr"]
        return int.from_bytes(section.data()[end - 4 : end], "little")
