"""What `nnbake generate` does: a model's C, and its front end's, written into a folder.

Boards, front ends and packages are slow to import, so each is imported only where it is asked for.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from nnbake.apps.activity.carried import compile_beside_front_end, front_end_of
from nnbake.common.outputs import generated_c_folder
from nnbake.common.progress import waiting
from nnbake.common.targets import Size, parse_core
from nnbake.compiler import Compiled, Options, Target
from nnbake.importers import load_model
from nnbake.runner import describe, is_runner_file, with_runner

if TYPE_CHECKING:
    from nnbake.apps.activity.front_end import Cost, FrontEnd
    from nnbake.boards import Board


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
    core: str | None = None,
    ram: Size = None,
    flash: Size = None,
    package: str | None = None,
    runner: bool = False,
    optimize: str = "speed",
    state: str = "auto",
    channels_last: bool = False,
    self_test: bool = False,
    hop: int | None = None,
) -> Generated:
    loaded, folder = load_model(model, channels_last), Path(folder)
    front_end, own_cost = front_end_of(loaded), None
    target = target_for(board, core, front_end)
    options = Options.asked(optimize, state, ram, flash, channels_last, hop)
    options = replace(options, name=name, target=target, self_test=self_test)
    with waiting("Compiling"):
        compiled = compile_beside_front_end(loaded, options)
    if front_end:
        from nnbake.apps.activity.front_end import c_files, cost

        own_cost = cost(front_end)
        compiled = replace(compiled, files=compiled.files | c_files(front_end, name, hop))
        compiled = replace(compiled, notes=compiled.notes + _hop_notes(front_end, hop))
    if runner:
        compiled = with_runner(compiled, describe(Path(model).stem, Path(model), loaded, options, compiled))
    if package:
        from nnbake.packaging import library_files, write_package

        write_package(folder, library_files(compiled, package, runner))
        folder /= "src"
    else:
        generated_c_folder(folder).write(compiled.files)
        if not runner:
            _remove_runner(folder, name)
    return Generated(folder, compiled, own_cost)


def _hop_notes(front_end: FrontEnd, hop: int | None) -> list[str]:
    own = front_end.layout.row_hop
    if hop in (None, own):
        return []
    cause = f"moves on by {own:,} rows, so only --hop {own}" if own else "treats each window as a whole, so no hop"
    return [f"the model's front end {cause} reuses rows: reset the network and push all the rows of each window"]


def _remove_runner(folder: Path, name: str) -> None:
    """The runner of earlier code would still be compiled with the folder, and would stop the build."""
    for path in (folder / f"{name}_runner.c", folder / f"{name}_runner.h"):
        if path.is_file() and not path.is_symlink() and is_runner_file(path, name):
            path.unlink()


def target_for(board: Board | Path | str | None, core: str | None, front_end: FrontEnd | None) -> Target:
    """Return the core to tune for, and the room that a board's firmware leaves for the network."""
    if not board:
        return Target(parse_core(core)) if core else Target()
    from nnbake.boards import load_board

    board = load_board(board, core)
    if front_end:
        from nnbake.apps.activity.firmware import room

        return room(board, front_end)
    return board.target()
