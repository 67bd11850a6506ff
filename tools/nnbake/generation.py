"""What `nnbake generate` does: a model's C, and its front end's, written into a folder."""

from dataclasses import dataclass, replace
from pathlib import Path

from nnbake.apps.activity.front_end import Cost, FrontEnd, c_files, cost
from nnbake.boards import Board, load_board
from nnbake.common.outputs import generated_c_folder
from nnbake.common.progress import waiting
from nnbake.compiler import Compiled, Options, Target, compile_model
from nnbake.tflite import read_model


@dataclass(frozen=True)
class Generated:
    folder: Path  # that holds the C
    compiled: Compiled
    front_end: Cost | None


def generate(
    model: Path | str,
    folder: Path | str,
    *,
    name: str = "net",
    board: Board | Path | str | None = None,
    package: str | None = None,
    optimize: str = "speed",
    state: str = "auto",
) -> Generated:
    loaded, folder = read_model(Path(model)), Path(folder)
    front_end, target = FrontEnd.of_model(loaded.graph.metadata), Target()
    if board and front_end:
        from nnbake.apps.activity.firmware import room  # like packaging, it loads the builder, which is slow to import

        target = room(load_board(board), front_end)
    elif board:
        target = load_board(board).target()
    with waiting("Compiling"):
        compiled = compile_model(loaded, Options(name, optimize, state, target))
    if front_end:
        compiled = replace(compiled, files=compiled.files | c_files(front_end, name))
    if package:
        from nnbake.packaging import library_files, write_package

        write_package(folder, library_files(compiled, package))
        folder /= "src"
    else:
        generated_c_folder(folder).write(compiled.files)
    return Generated(folder, compiled, cost(front_end) if front_end else None)
