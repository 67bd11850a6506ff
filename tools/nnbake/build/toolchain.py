"""The cross compiler: Arm's GCC if it is on PATH, otherwise the Clang inside the ziglang wheel."""

import importlib.metadata
import importlib.util
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nnbake.common.errors import CheckFailed

CORE_FLAGS = {
    "cortex-m4": ("-mcpu=cortex-m4", "-mthumb", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"),
    "cortex-m7": ("-mcpu=cortex-m7", "-mthumb", "-mfpu=fpv5-d16", "-mfloat-abi=hard"),
}
LDFLAGS = ("-nostdlib", "-Wl,--gc-sections")
_ZIG_CORES = {"cortex-m4": "cortex_m4+vfp4d16sp", "cortex-m7": "cortex_m7+fp_armv8d16"}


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
    if gcc := shutil.which("arm-none-eabi-gcc"):
        version = _run([gcc, "-dumpversion"]).strip()
        return Toolchain(f"arm-none-eabi-gcc {version}", (gcc, *CORE_FLAGS[core]), LDFLAGS, libraries=("-lgcc",))
    wheel = importlib.util.find_spec("ziglang")
    if not (wheel and wheel.origin and (zig := shutil.which("zig", path=Path(wheel.origin).parent))):
        raise CheckFailed("no cross compiler: put arm-none-eabi-gcc on PATH, or `pip install ziglang`")
    target = ("-target", "thumb-freestanding-eabihf", f"-mcpu={_ZIG_CORES[core]}")
    plain_memcpy = ("-Xclang", "-meabi", "-Xclang", "gnu")  # and not __aeabi_memcpy
    # Zig compiles its runtime on first use, which takes over ten seconds, and most images need none of it.
    return Toolchain(
        f"zig cc {importlib.metadata.version('ziglang')}",
        (zig, "cc", *target, "-fomit-frame-pointer", "-fno-unwind-tables", *plain_memcpy),
        ("-Wl,--gc-sections", "-Wl,-e,reset_handler"),
        quick_linker=(zig, "ld.lld", "--gc-sections"),
    )


def _run(command: Sequence[str]) -> str:
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    if done.returncode:
        raise BuildFailed(f"{Path(command[0]).name} failed:\n{done.stderr.strip()[:4000]}")
    return done.stdout
