"""The stages, in order: read, simplify, check, rewrite, lower, schedule, place, generate."""

import math
from pathlib import Path

from nnbake.compiler import passes
from nnbake.compiler.codegen.files import Interface, c_files, check_name
from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.storage import ARENA_ALIGNMENT, Storage
from nnbake.compiler.result import Compiled, Options, Target
from nnbake.compiler.schedule.choice import Chooser, Room
from nnbake.compiler.schedule.order import depth_first
from nnbake.compiler.schedule.timeline import unroll
from nnbake.compiler.state import clears_state
from nnbake.compiler.summary import blocks, steps
from nnbake.ir.labels import stored_heads
from nnbake.ops import lower
from nnbake.tflite import Model, read_model


def compile_model(source: Path | bytes | Model, options: Options | None = None) -> Compiled:
    """Raises BadInput for a model that cannot be compiled, and CheckFailed for one that does not fit the target."""
    options = options or Options()
    check_name(options.name)
    model = source if isinstance(source, Model) else read_model(source)
    graph, target = model.graph, options.target
    clears = clears_state(graph, options.state)
    classes = list(stored_heads(graph.metadata).values())

    graph = passes.simplified(graph)
    if options.fuse:
        passes.fuse(graph)

    storage = Storage.of(graph, lower(graph))
    storage.kernels = depth_first(storage)
    liveness = Liveness(storage)
    has_state = bool(storage.state())
    stateful, clears = has_state and not clears, has_state and clears

    chooser, room = Chooser(storage, liveness, options.optimize), _room(target)
    extra_flash = 0
    while True:  # a plan's flash is only known for sure once its code is written
        plan, notes = chooser.choose(room, extra_flash)
        timeline = unroll(plan, storage, liveness)
        interface = Interface(options.name, graph.inputs, graph.outputs, plan.ram, stateful, clears, classes)
        sources = c_files(interface, target.core, [m for group in plan.groups for m in group.members], timeline)
        if sources.flash <= room.flash:
            break
        extra_flash = sources.flash - plan.flash

    return Compiled(
        name=options.name,
        files=sources.files,
        model=model.data,
        inputs=graph.inputs,
        outputs=graph.outputs,
        arena_size=plan.ram,
        arena_alignment=ARENA_ALIGNMENT,
        flash=sources.flash,
        stateful=stateful,
        clears_state=clears,
        steps=steps(plan, sources.step_flash),
        blocks=blocks(plan, timeline),
        notes=model.notes + notes,
    )


def _room(target: Target) -> Room:
    return Room(
        target.name or "the target", *(math.inf if size is None else size for size in (target.ram, target.flash))
    )
