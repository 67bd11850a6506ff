"""Everything that a build system needs to make an image: sources, generated files and flags."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nnbake.boards import BareCore, Hardware
from nnbake.boards.drivers import require_drivers
from nnbake.build.app import App
from nnbake.build.layout import Layout, lay_out
from nnbake.build.toolchain import CORE_FLAGS, LDFLAGS
from nnbake.common import paths
from nnbake.common.templating import render

LINKER_SCRIPT = "link.ld"
PORT = paths.FIRMWARE / "ports" / "stm32"
INCLUDE_DIRS = (paths.FIRMWARE, PORT, paths.FIRMWARE / "libc")
CFLAGS = ("-std=gnu99", "-O2", "-ffreestanding", "-ffunction-sections", "-fdata-sections", "-Wall", "-Wextra")

_TEMPLATES = Path(__file__).with_name("templates")
_COMMON_FOLDERS = (PORT / "hal", PORT / "serial", paths.FIRMWARE / "libc", paths.FIRMWARE / "link")
_HEADER_NAME = re.compile(r'^#.*["<]([\w/]+\.h)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Project:
    """Compile `sources` and the .c of `files`, with `files`' folder on the include path too; link with link.ld."""

    files: dict[str, str]
    sources: list[Path]
    include_dirs: tuple[Path, ...]
    core_flags: tuple[str, ...]  # GCC's spelling, for compiling and linking alike
    cflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    layout: Layout
    digests: dict[Path, str]  # of all that each object depends on, by its source; a generated one has no folder
    build_id: str


def project(board: Hardware, app: App, compiler: str = "") -> Project:
    """`compiler` is any text that tells one toolchain from another; it goes into the build id."""
    files, folders = _port(board)
    files |= app.generated
    for model in app.models:
        files |= model.files
    sources = [source for folder in folders for source in sorted(folder.glob("*.c"))]
    sources += [paths.FIRMWARE / source for source in app.sources]
    cflags = (*CFLAGS, *(f"-D{name}={value}" for name, value in app.defines.items()))

    texts = {source: source.read_text(encoding="utf-8") for source in sources}
    texts |= {Path(name): text for name, text in files.items() if name.endswith(".c")}
    settings = (compiler, board.core, *cflags)
    digests = {source: _digest([*settings, *_with_headers(text, files)]) for source, text in texts.items()}

    layout = lay_out(board, app)
    script = partial(render, _TEMPLATES / "link.ld.j2", board=board, app=app, layout=layout)
    build_id = _digest([*digests.values(), *LDFLAGS, script(build_id=b"")])[:16]
    files[LINKER_SCRIPT] = script(build_id=bytes.fromhex(build_id))
    core_flags = CORE_FLAGS.get(board.core, ())  # RISC-V has none, as GCC does not build it.
    return Project(files, sources, INCLUDE_DIRS, core_flags, cflags, LDFLAGS, layout, digests, build_id)


def _port(board: Hardware) -> tuple[dict[str, str], tuple[Path, ...]]:
    """Return the generated files and the folders of C that any application needs there."""
    if isinstance(board, BareCore):
        return {}, (paths.FIRMWARE / "libc",)
    require_drivers(board)
    header = render(_TEMPLATES / "board.h.j2", board=board)
    return {"board.h": header}, (*_COMMON_FOLDERS, PORT / "chips" / board.family)


def _with_headers(text: str, generated: Mapping[str, str]) -> list[str]:
    """A source, and every header of ours that it can reach."""
    texts, seen = [text], set()
    for including in texts:
        for name in _HEADER_NAME.findall(including):
            if name not in seen:
                seen.add(name)
                texts += [generated[name]] if name in generated else _hand_written(name)
    return texts


def _hand_written(header: str) -> list[str]:
    places = (folder / header for folder in INCLUDE_DIRS)
    return [path.read_text(encoding="utf-8") for path in places if path.is_file()]


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]
