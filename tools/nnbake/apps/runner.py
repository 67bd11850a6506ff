"""The runner on an STM32 or a bare core: models that the host feeds, runs and watches. They share one arena."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nnbake.apps.activity.carried import compile_beside_front_end
from nnbake.boards import RUNNER_FLASH, RUNNER_RAM, BareCore, Hardware
from nnbake.build import App
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.compiler import Compiled, Options
from nnbake.compiler.streams.arrival import stream_of
from nnbake.importers import load_model
from nnbake.runner import Description, describe, runner_files
from nnbake.runner.library import row_bytes
from nnbake.tflite import Model

SOURCES = ["apps/runner/main.c", "apps/runner/measure.c"]
BARE_SOURCES = ["ports/bare/main.c"]


def plan(board: Hardware, models: Sequence[Path], options: Options) -> App:
    if not models:
        raise BadInput("the runner needs at least one model")
    return plan_loaded(board, models, [load_model(path, options.channels_last) for path in models], options)


def plan_loaded(board: Hardware, models: Sequence[Path], loaded: Sequence[Model], options: Options) -> App:
    """This is `plan` for a caller that has loaded the files already, since converting one can take seconds."""
    compiled: list[Compiled] = []
    descriptions: list[Description] = []
    stems = [path.stem for path in models]
    ram = RUNNER_RAM + row_bytes(stream_of(model.graph, options.hop) for model in loaded if options.hop is not None)
    for number, (path, model) in enumerate(zip(models, loaded, strict=True)):
        target = board.target(ram, RUNNER_FLASH + sum(earlier.flash for earlier in compiled))
        own = replace(options, name=f"model{number}", target=target)
        try:
            compiled.append(compile_beside_front_end(model, own))
        except (BadInput, CheckFailed) as error:
            beside = f", beside {', '.join(stems[:number])}" if number and isinstance(error, CheckFailed) else ""
            raise type(error)(f"{path.name}{beside}: {error}") from error
        name = f"{path.stem}#{number}" if path.stem in stems[:number] else path.stem
        descriptions.append(describe(name, path, model, own, compiled[-1]))
    app = runner_app(compiled, descriptions)
    return on_bare_core(app, board) if isinstance(board, BareCore) else app


def runner_app(models: Sequence[Compiled], descriptions: Sequence[Description]) -> App:
    return App(
        "runner",
        SOURCES,
        arena=max(model.arena_size for model in models),
        ram=RUNNER_RAM + row_bytes(model.stream for model in models),
        models=models,
        generated=runner_files("models", models, descriptions),
        defines={"NNBAKE_OBSERVE": 1},
    )


def on_bare_core(runner: App, bare: BareCore) -> App:
    """Give a runner the emulator for its port, in place of an STM32."""
    timing = bare.timing
    facts = {
        "BARE_CLOCK_HZ": timing.clock_mhz * 1_000_000 if timing else 0,
        "BARE_CACHES": timing.caches if timing else 0,
    }
    return replace(runner, sources=BARE_SOURCES, defines={**runner.defines, **facts})
