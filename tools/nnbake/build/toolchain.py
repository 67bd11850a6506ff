"""The cross compiler: Arm's GCC if it is on PATH, otherwise the Clang inside the ziglang wheel. RISC-V gets that."""

import importlib.metadata
import importlib.util
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nnbake.common.errors import CheckFailed

CORE_FLAGS = {  # for Arm's GCC
    "cortex-m0": ("-mcpu=cortex-m0", "-mthumb"),
    "cortex-m3": ("-mcpu=cortex-m3", "-mthumb"),
    "cortex-m4": ("-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"),
    "cortex-m7": ("-mcpu=cortex-m7", "-mthumb", "-mfpu=fpv5-d16", "-mfloat-abi=hard"),
    "cortex-m33": ("-mcpu=cortex-m33", "-mthumb", "-mfpu=fpv5-sp-d16", "-mfloat-abi=hard"),
}
ZIG_FLAGS = {
    "cortex-m0": ("-target", "thumb-freestanding-eabi", "-mcpu=cortex_m0"),
    "cortex-m3": ("-target", "thumb-freestanding-eabi", "-mcpu=cortex_m3"),
    "cortex-m4": ("-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m4+vfp4d16sp"),
    "cortex-m7": ("-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m7+fp_armv8d16"),
    "cortex-m33": ("-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m33+dsp+fp_armv8d16sp"),
    "riscv32": ("-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+c"),
}
LDFLAGS = ("-nostdlib", "-Wl,--gc-sections")


class BuildFailed(CheckFailed):
    """The compiler or the linker refused, and the message holds its words."""


@dataclass(frozen=True)
class Toolchain:
    name: str  # with its version
    driver: tuple[str, ...]  # the command, with the flags for the core
    link_flags: tuple[str, ...]
    quick_linker: tuple[str, ...] = ()  # tried first, though it lacks the compiler's own routines
    libraries: tuple[str, ...] = ()

    def compile(self, source: Path, output: Path, flags: Sequence[str]) -> None:
        _run([*self.driver, *flags, "-c", str(source), "-o", str(output)])

    def link(self, objects: Sequence[Path], output: Path, script: Path) -> None:
        arguments = ["-T", str(script), *map(str, objects), *self.libraries, "-o", str(output)]
        if self.quick_linker:
            try:
                _run([*self.quick_linker, *arguments])
                return
            except BuildFailed as failure:
                if "undefined symbol" not in str(failure):
                    raise
        _run([*self.driver, *self.link_flags, *arguments])


def find_toolchain(core: str) -> Toolchain:
    if core in CORE_FLAGS and (gcc := shutil.which("arm-none-eabi-gcc")):
        version = _run([gcc, "-dumpversion"]).strip()
        return Toolchain(f"arm-none-eabi-gcc {version}", (gcc, *CORE_FLAGS[core]), LDFLAGS, libraries=("-lgcc",))
    wheel = importlib.util.find_spec("ziglang")
    if not (wheel and wheel.origin and (zig := shutil.which("zig", path=Path(wheel.origin).parent))):
        with_gcc = "put arm-none-eabi-gcc on PATH, or " if core in CORE_FLAGS else ""
        raise CheckFailed(f"no cross compiler: {with_gcc}`pip install ziglang`")
    plain_memcpy = ("-Xclang", "-meabi", "-Xclang", "gnu")  # and not __aeabi_memcpy
    # Zig compiles its runtime on first use, which takes over ten seconds, and most images need none of it.
    return Toolchain(
        f"zig cc {importlib.metadata.version('ziglang')}",
        (zig, "cc", *ZIG_FLAGS[core], "-fomit-frame-pointer", "-fno-unwind-tables", *plain_memcpy),
        ("-Wl,--gc-sections", "-Wl,-e,reset_handler"),
        quick_linker=(zig, "ld.lld", "--gc-sections"),
    )


def _run(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode:
        raise BuildFailed(f"{Path(command[0]).name} failed:\n{done.stderr.strip()[:4000]}")
    return done.stdout
