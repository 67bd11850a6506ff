"""The runner on an STM32: models that the host feeds, runs and watches over the link. They share one arena."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nnbake.apps.activity.front_end.limits import compile_beside_front_end
from nnbake.boards import RUNNER_FLASH, RUNNER_RAM, Board
from nnbake.build import App
from nnbake.common.errors import BadInput
from nnbake.compiler import Compiled, Options
from nnbake.importers import load_model
from nnbake.runner import Description, describe, runner_files

SOURCES = ["apps/runner/main.c", "apps/runner/measure.c"]


def plan(board: Board, models: Sequence[Path], options: Options) -> App:
    if not models:
        raise BadInput("the runner needs at least one model")
    compiled: list[Compiled] = []
    descriptions: list[Description] = []
    loaded = [load_model(path, options.channels_last) for path in models]
    stems = [path.stem for path in models]
    for number, (path, model) in enumerate(zip(models, loaded, strict=True)):
        target = board.target(reserved_flash=RUNNER_FLASH + sum(earlier.flash for earlier in compiled))
        own = replace(options, name=f"model{number}", target=target)
        compiled.append(compile_beside_front_end(model, own))
        name = f"{path.stem}#{number}" if path.stem in stems[:number] else path.stem
        descriptions.append(describe(name, path, model, own, compiled[-1]))
    return runner_app(compiled, descriptions)


def runner_app(models: Sequence[Compiled], descriptions: Sequence[Description]) -> App:
    return App(
        "runner",
        SOURCES,
        arena=max(model.arena_size for model in models),
        ram=RUNNER_RAM,
        models=models,
        generated=runner_files("models", models, descriptions),
        defines={"NNBAKE_OBSERVE": 1},
    )
