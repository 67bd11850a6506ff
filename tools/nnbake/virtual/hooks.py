"""The emulator's hooks run at every instruction, so they are C. They are compiled once, into the cache."""

import functools
import hashlib
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import cffi
import unicorn
from unicorn import arm_const, riscv_const

from nnbake.common import paths
from nnbake.common.errors import CheckFailed
from nnbake.common.files import replacing

SOURCES = Path(__file__).with_name("native")

ffi = cffi.FFI()
ffi.cdef("".join((SOURCES / name).read_text(encoding="utf-8") for name in ("m7_state.h", "machine.h")))


def compile_hooks(library: Path) -> None:
    """Use the host's compiler if it has one that works, or else the ziglang wheel."""
    zig = [sys.executable, "-m", "ziglang", "cc"]
    compilers = [["cc"]] if shutil.which("cc") else []
    compilers += [[*zig, "-nostdlib"], zig]  # zig takes seconds to build a C library, and Linux needs none
    known = vars(unicorn) | vars(arm_const) | vars(riscv_const)
    defines = [f"-D{name}={known[name]}" for name in set(re.findall(r"\bUC_\w+", _all_sources()))]
    with replacing(library) as scratch:
        flags = ["-O2", "-ffreestanding", "-shared", "-fPIC", *defines, str(SOURCES / "hooks.c"), "-o", str(scratch)]
        for compiler in compilers:
            done = subprocess.run([*compiler, *flags], capture_output=True, text=True, errors="replace")
            if not done.returncode:
                return
        raise CheckFailed(f"the virtual board's hooks did not compile:\n{done.stderr.strip()}")


@functools.cache
def load_hooks() -> Any:
    digest = hashlib.sha256(f"{sys.platform} {platform.machine()} {unicorn.__version__} {_all_sources()}".encode())
    library = paths.CACHE / "virtual" / f"hooks-{digest.hexdigest()[:16]}.so"
    if not library.exists():
        compile_hooks(library)
    return ffi.dlopen(str(library))


def _all_sources() -> str:
    return "".join(path.read_text(encoding="utf-8") for path in sorted(SOURCES.glob("*.[ch]")))
