"""Compiling and linking. Objects and images are cached under their digests, so only what changed is rebuilt."""

import contextlib
import os
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from nnbake.boards import BareCore, Board, Hardware
from nnbake.build.app import App
from nnbake.build.layout import Layout
from nnbake.build.sources import LINKER_SCRIPT, Project, project
from nnbake.build.toolchain import BuildFailed, Toolchain, find_toolchain
from nnbake.common import paths
from nnbake.common.elf import Symbols
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.files import check_writable, replacing, write_files

KEEP_UNUSED_SECONDS = 14 * 24 * 3600

_CACHED = re.compile(r"[0-9a-f]{32}\.o|[0-9a-f]{16}\.elf")
_OVERFLOW = re.compile(r"region [`'](\w+)':? overflowed by (\d+) bytes")


@dataclass(frozen=True)
class Image:
    elf: Path
    build_id: str
    hardware: Hardware
    app: App
    layout: Layout
    compiler: str
    flash: int  # bytes, of the whole image
    ram: int
    model_flash: dict[str, int]  # each model's code and constants, without its observed run

    @property
    def board(self) -> Board:
        if isinstance(self.hardware, BareCore):
            raise BadInput(f"a {self.hardware.name} is only emulated: give the board that is on the port")
        return self.hardware


def build_image(board: Hardware, app: App) -> Image:
    toolchain = find_toolchain(board.core)
    sources = project(board, app, " ".join([toolchain.name, *toolchain.driver[1:]]))
    cache = paths.CACHE / "build"
    check_writable(cache)
    elf = cache / f"{sources.build_id}.elf"
    objects = {source: cache / f"{digest}.o" for source, digest in sources.digests.items()}
    missing = [path for path in (*objects.values(), elf) if not _mark_used(path)]
    if missing:
        with tempfile.TemporaryDirectory(prefix="nnbake-") as folder:
            write_files(Path(folder), sources.files)
            to_compile = {source: path for source, path in objects.items() if path in missing}
            _compile(toolchain, sources, Path(folder), to_compile)
            _link(toolchain, Path(folder), list(objects.values()), elf, f"{app.name} on {board.name}")
        _forget_unused(cache)

    flash, ram = _sizes(elf)
    linked = Symbols(elf)
    model_flash = {model.name: _model_flash(objects[Path(f"{model.name}.c")], linked) for model in app.models}
    return Image(elf, sources.build_id, board, app, sources.layout, toolchain.name, flash, ram, model_flash)


def _compile(toolchain: Toolchain, sources: Project, folder: Path, objects: dict[Path, Path]) -> None:
    flags = [*sources.cflags, *(f"-I{include}" for include in (folder, *sources.include_dirs))]

    def compile_one(source: Path) -> None:
        with replacing(objects[source]) as scratch:
            toolchain.compile(folder / source, scratch, flags)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_one, reversed(objects)))  # the models come last, and take longest


def _link(toolchain: Toolchain, folder: Path, objects: list[Path], elf: Path, what: str) -> None:
    try:
        with replacing(elf) as scratch:
            toolchain.link(objects, scratch, folder / LINKER_SCRIPT)
    except BuildFailed as failure:
        if overflows := _OVERFLOW.findall(str(failure)):
            memory, excess = max(overflows, key=lambda overflow: int(overflow[1]))
            raise CheckFailed(f"{what} does not fit: it needs {int(excess):,} more bytes of {memory}") from None
        raise


def _model_flash(model: Path, linked: Symbols) -> int:
    """Count a model's code and constants, without its observed run and the functions that the linker dropped."""

    def ships(section: str) -> bool:
        # Each function has a section of its own name.
        function = re.sub(r"^\.text\.(unlikely\.)?", "", section)
        return "_run_observed" not in section and (function == section or function in linked)

    return _sizes(model, ships)[0]


def _sizes(path: Path, counts: Callable[[str], bool] = lambda section: True) -> tuple[int, int]:
    """Count the bytes of flash and of RAM in an image or an object."""
    with path.open("rb") as file:
        sections = [
            section.header
            for section in ELFFile(file).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC
            and section["sh_type"] != "SHT_ARM_EXIDX"
            and counts(section.name)
        ]
    flash = sum(section.sh_size for section in sections if section.sh_type != "SHT_NOBITS")
    ram = sum(each.sh_size for each in sections if each.sh_type == "SHT_NOBITS" or each.sh_flags & SH_FLAGS.SHF_WRITE)
    return flash, ram


def _mark_used(path: Path) -> bool:
    try:
        os.utime(path)
    except FileNotFoundError:
        return False
    return True


def _forget_unused(cache: Path) -> None:
    for path in (path for path in cache.iterdir() if _CACHED.fullmatch(path.name)):
        with contextlib.suppress(FileNotFoundError):  # Another build may be cleaning the cache too.
            if time.time() - path.stat().st_mtime > KEEP_UNUSED_SECONDS:
                path.unlink()
