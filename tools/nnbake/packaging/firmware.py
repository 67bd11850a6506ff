"""A whole firmware as one folder that needs nothing from nnbake to be built."""

import json

from nnbake.boards import Board
from nnbake.build import App, project
from nnbake.build.sources import LINKER_SCRIPT
from nnbake.common import paths


def firmware_files(board: Board, app: App) -> dict[str, str]:
    """The text of each file by its path. build.json says how to compile and link every .c among them with GCC."""
    sources = project(board, app)
    hand_written = [*sources.sources, *paths.FIRMWARE.rglob("*.h")]
    settings = {
        "format": 1,
        "build_id": sources.build_id,
        "include_dirs": [folder.relative_to(paths.FIRMWARE).as_posix() for folder in sources.include_dirs],
        "compile_flags": [*sources.core_flags, *sources.cflags],
        "link_flags": [*sources.core_flags, *sources.ldflags],
        "linker_script": LINKER_SCRIPT,
        "libraries": ["gcc"],
    }
    return {
        **{path.relative_to(paths.FIRMWARE).as_posix(): path.read_text(encoding="utf-8") for path in hand_written},
        **sources.files,
        "build.json": json.dumps(settings, indent=2) + "\n",
    }
