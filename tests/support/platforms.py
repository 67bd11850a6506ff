"""The compilers and machines on which tests build and run generated C."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

DRIVER = Path(__file__).with_name("driver")
WARNINGS = "-std=c99 -Wall -Wextra -pedantic -Werror"


@dataclass(frozen=True)
class Platform:
    compile: str
    link: str
    glue: str  # its file in DRIVER
    machines: tuple[str, ...] = ()  # of QEMU; none for the host

    def using(self, compile):
        """The same platform with another compiler or other flags."""
        return replace(self, compile=compile)

    def linked_with(self, link):
        return replace(self, link=link)

    def run_commands(self):
        """For each machine, how to run the file `program`."""
        qemu = "qemu-system-arm -display none -serial none -monitor none -semihosting -kernel program -M"
        return {machine: f"{qemu} {machine}" for machine in self.machines} or {"the host": "./program"}

    def require(self):
        for command in (self.compile, self.link, *(["qemu-system-arm"] if self.machines else [])):
            if not shutil.which(command.split()[0]):
                pytest.skip(f"needs {command.split()[0]}")


def _on_mps2(core_flags, *machines):
    gcc = f"arm-none-eabi-gcc -mthumb {core_flags}"
    return Platform(f"{gcc} -O2", f"{gcc} -nostartfiles -T mps2.ld", "mps2.c", machines)


_SANITIZED = "cc -fsanitize=address,undefined -fno-sanitize-recover=all"
M4_FLAGS = "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mfloat-abi=hard"

HOST = Platform(f"{_SANITIZED} -O0 -g1", _SANITIZED, "host.c")  # the portable path
DSP = _on_mps2(M4_FLAGS, "mps2-an386", "mps2-an500")  # one program, on a Cortex-M4 and a Cortex-M7
CLANG = "clang --target=arm-none-eabi -ffreestanding -fshort-enums"
# Another assembler for all of the assembly, on a core that traps each unaligned access.
STRICT_CLANG = _on_mps2(M4_FLAGS, "mps2-an386").using(f"{CLANG} {M4_FLAGS} -Os -mno-unaligned-access")
CORTEX_M0 = _on_mps2("-mcpu=cortex-m0", "mps2-an385")  # the portable path, with 32-bit pointers and no FPU
