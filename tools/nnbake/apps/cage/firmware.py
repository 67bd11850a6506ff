"""The cage monitor: a cascade of image networks in one arena, fed by a camera or over the UART."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nnbake.apps.cage.cascade import Cascade, load_cascade
from nnbake.boards import RUNNER_FLASH, RUNNER_RAM, Board
from nnbake.boards.drivers import wiring_problem
from nnbake.build import App
from nnbake.common.errors import BadInput
from nnbake.common.templating import render
from nnbake.compiler import Compiled, Options, compile_model
from nnbake.compiler.codegen.files import c_string
from nnbake.data.pixels import VGA
from nnbake.importers import load_model
from nnbake.ir.stream import rows_in

MAX_FRAME_SIDE = 1024  # a row travels in one request
MAX_SCORES = 1000  # and the result in one reply

_TEMPLATES = Path(__file__).with_name("templates")
_SOURCES = [f"apps/cage/{name}.c" for name in ("main", "cascade", "crop")]
_DRIVERS = [f"drivers/{name}.c" for name in ("dcmi", "ov7725", "i2c", "i2c_v2")]
_WITH_CAMERA = ["apps/cage/whole_frame.c", "apps/cage/camera.c", *_DRIVERS]
_WITHOUT_CAMERA = ["apps/cage/streamed_frame.c"]


def plan(board: Board, models: Sequence[Path], options: Options) -> App:
    """The models run in the order given, and the first decides whether the others do."""
    cascade, has_camera = load_cascade(models), "camera" in board.sensors
    _check_limits(cascade, board)
    columns = sum(stage.size[1] for stage in cascade.stages)
    ram = RUNNER_RAM + 5 * columns  # It needs less than the runner, besides a 32-bit sum and a pixel for each column.

    compiled: list[Compiled] = []
    arena_at: list[int] = []  # Networks take turns in the arena on a whole frame, and share it on a streamed one.
    for number, stage in enumerate(cascade.stages):
        arena_at.append(0 if has_camera else sum(model.arena_size for model in compiled))
        target = board.target(ram, RUNNER_FLASH + sum(model.flash for model in compiled))
        target = replace(target, ram=target.ram and max(target.ram - arena_at[-1], 1))
        model = load_model(stage.path)
        hop = None if has_camera else rows_in(model.graph.inputs[0])
        compiled.append(compile_model(model, replace(options, name=f"stage{number}", target=target, hop=hop)))
    arena = max(start + model.arena_size for start, model in zip(arena_at, compiled, strict=True))

    facts = {"cascade": cascade, "columns": columns, "arena_at": arena_at, "has_camera": has_camera, "text": c_string}
    names = ("cascade_sizes.h", "cascade_tables.c")
    generated = {name: render(_TEMPLATES / f"{name}.j2", **facts) for name in names}
    sources = _SOURCES + (_WITH_CAMERA if has_camera else _WITHOUT_CAMERA)
    return App("cage", sources, arena=arena, ram=ram, models=compiled, generated=generated)


def _check_limits(cascade: Cascade, board: Board) -> None:
    height, width = cascade.frame
    if "camera" in board.sensors and (cascade.frame != VGA or board.family != "stm32h7"):
        raise BadInput(f"the camera driver gives 640x480 on an STM32H7; this is {width}x{height} on an {board.chip}")
    if "camera" in board.sensors and (problem := wiring_problem(board, "camera")):
        raise BadInput(f"{board.path}: {problem}")
    if max(*cascade.frame, *(side for stage in cascade.stages for side in stage.size)) > MAX_FRAME_SIDE:
        raise BadInput(
            f"the cage application's frames and inputs have sides of at most {MAX_FRAME_SIDE}, and the models' frame "
            f"is {width}x{height}. Give regions.toml a smaller frame, which pictures are scaled to, and retrain"
        )
    if sum(len(question.classes) for question in cascade.questions) > MAX_SCORES:
        raise BadInput(f"the cage application takes at most {MAX_SCORES} classes in all")
