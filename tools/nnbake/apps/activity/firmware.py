"""The wearable: a model trained on recordings, fed through its front end by the board's sensors or by the host."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nnbake.apps.activity.carried import compile_beside_front_end
from nnbake.apps.activity.front_end import FrontEnd, Layout, c_files, cost
from nnbake.apps.activity.sensors import sensor_macros, why_no_sensors
from nnbake.boards import Board
from nnbake.build import App
from nnbake.common import paths
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.templating import render
from nnbake.compiler import Compiled, Compiler, Options, Target
from nnbake.compiler.codegen.files import c_string
from nnbake.compiler.schedule.choice import serving_aim
from nnbake.importers import load_model
from nnbake.ir import Graph
from nnbake.ir.labels import stored_classes, stored_heads

DEFAULT_MODEL = paths.MODELS / "har_tiny.tflite"
MAX_CLASSES = 1000  # their scores go in one reply

_TEMPLATES = Path(__file__).with_name("templates")
_SOURCES = ["apps/activity/main.c"]
_SENSOR_SOURCES = ["apps/activity/sampler.c", "apps/activity/resampler.c"]
_SENSOR_SOURCES += [f"drivers/{name}.c" for name in ("i2c", "i2c_v1", "i2c_v2", "lsm6dsl", "max30102")]
_OWN_RAM, _OWN_FLASH = 10 * 1024, 10 * 1024  # with the stack, the link and the resamplers
_GYROSCOPE_RAM = 1536  # for resamplers that are twice as wide
_SLOWDOWN = 2  # allowed for beyond the estimate of a window's cycles, sampling included


def plan(board: Board, models: Sequence[Path], options: Options) -> App:
    if len(models) > 1:
        raise BadInput("the activity application takes one model")
    path = models[0] if models else DEFAULT_MODEL
    loaded = load_model(path)
    graph = loaded.graph
    front_end = checked_front_end(graph, path)
    layout, own = front_end.layout, cost(front_end)
    if stored_heads(graph.metadata) and not stored_classes(graph.metadata):
        raise BadInput(
            f"the activity firmware reports classes, and {path.name}'s first output is a number. "
            "`nnbake generate` gives the C of its front end and network for your own firmware."
        )

    model = _network(Compiler(loaded), layout, replace(options, name="net", target=room(board, front_end)))
    busy = (model.cycles + own.cycles) / (board.clock_mhz * 1e6) * layout.rate  # samples that come meanwhile
    obstacle = why_no_sensors(board, layout) or ("a window takes longer than a hop" if busy > layout.hop else None)
    queue = 0 if obstacle else _queue_length(layout, min(_SLOWDOWN * busy, layout.hop))

    hop = model.stream.hop if model.stream else None
    facts = {
        "classes": list(map(c_string, classes_of(graph))),
        "obstacle": obstacle and c_string(obstacle),
        "queue": queue,
        "millihertz": round(1000 * layout.rate),
        "sensors": {} if obstacle else sensor_macros(board, layout),
        "smooth": layout.smooth,
    }
    return App(
        "activity",
        _SOURCES if obstacle else _SOURCES + _SENSOR_SOURCES,
        arena=model.arena_size,
        ram=_own_ram(layout) + own.ram + layout.smooth * graph.outputs[0].size + 2 * len(layout.channels) * queue,
        models=[model],
        generated={"activity.h": render(_TEMPLATES / "activity.h.j2", **facts), **c_files(front_end, "net", hop)},
        warnings=(f"this firmware reads no sensors and can only replay, because {obstacle}",) if obstacle else (),
    )


def _network(compiler: Compiler, layout: Layout, options: Options) -> Compiled:
    """Compile the network with a hop, to reuse the rows that windows share, if that is possible and serves the aim."""
    plans = [compile_beside_front_end(compiler, options)]
    if layout.row_hop and layout.hop < layout.window:
        with suppress(CheckFailed):
            plans.append(compile_beside_front_end(compiler, replace(options, hop=layout.row_hop)))
    return plans[serving_aim(options.optimize, [(plan.cycles, plan.arena_size, plan.flash) for plan in plans])]


def room(board: Board, front_end: FrontEnd) -> Target:
    """Return the room that this firmware and the front end leave for the network, with the longest queue: a hop."""
    layout, own = front_end.layout, cost(front_end)
    queue_bytes = 2 * len(layout.channels) * _queue_length(layout, layout.hop)
    return board.target(_own_ram(layout) + own.ram + queue_bytes, _OWN_FLASH + own.flash)


def checked_front_end(graph: Graph, path: Path) -> FrontEnd:
    """The model's front end, checked against the model."""
    front_end = FrontEnd.of_model(graph.metadata)
    if front_end is None:
        raise BadInput(f"{path.name} has no front end: it must come from `nnbake train`, with a recipe for recordings")
    inputs, scores = [(tensor.dtype, tensor.shape) for tensor in graph.inputs], graph.outputs[0]
    if inputs != [("int8", (1, *front_end.layout.output_shape))] or scores.dtype != "int8":
        raise BadInput(f"{path.name}'s input is not what its front end gives, or its scores are not int8")
    if scores.size > MAX_CLASSES or len(stored_classes(graph.metadata)) not in (0, scores.size):
        raise BadInput(f"{path.name} has over {MAX_CLASSES} scores, or not one for each of its classes")
    return front_end


def classes_of(graph: Graph) -> tuple[str, ...]:
    return stored_classes(graph.metadata) or tuple(f"class {number}" for number in range(graph.outputs[0].size))


def _own_ram(layout: Layout) -> int:
    return _OWN_RAM + (_GYROSCOPE_RAM if any(signal.sensor == "gyroscope" for signal in layout.signals) else 0)


def _queue_length(layout: Layout, waiting: float) -> int:
    """Return a power of two that holds the samples `waiting`, and 50 ms more for those that one tick brings."""
    return 1 << math.ceil(math.log2(waiting + layout.rate / 20 + 2))
