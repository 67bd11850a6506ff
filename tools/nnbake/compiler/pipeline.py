"""The stages, in order: read, simplify, check, rewrite, lower, share, schedule, place, generate."""

import math
from collections.abc import Callable, Hashable
from functools import cache
from itertools import groupby
from pathlib import Path

from nnbake.backends import BACKENDS, Backend, backend_for
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.compiler.codegen.files import Interface, Sources, c_files, check_name
from nnbake.compiler.codegen.pushes import PUSH_STACK, Pushes
from nnbake.compiler.codegen.self_test import SELF_TEST_STACK, SelfTest
from nnbake.compiler.layouts import Layout, layouts
from nnbake.compiler.memory.storage import ARENA_ALIGNMENT
from nnbake.compiler.result import Compiled, Options
from nnbake.compiler.schedule.choice import Room, serving_aim
from nnbake.compiler.schedule.search import Plan
from nnbake.compiler.schedule.timeline import Timeline, unroll
from nnbake.compiler.state import clears_state
from nnbake.compiler.streams.advice import better_hops
from nnbake.compiler.streams.arrival import stream_of
from nnbake.compiler.summary import blocks, longest_push, steps, trade
from nnbake.importers import as_model
from nnbake.ir.labels import stored_heads
from nnbake.ir.ops.floats import is_float
from nnbake.ir.stream import Stream
from nnbake.reference.known_answers import known_answers
from nnbake.tflite import Model

# The size of the constants is exact, but that of the code is an estimate, so the user's limit on flash keeps a margin.
CODE_MARGIN = 0.2  # as a share of the estimated code, which covers what GCC builds
_CALLER_BYTES = 640  # for the caller, and for the memcpy and memset that it or the C compiler brings in


def compile_model(source: Path | bytes | Model, options: Options | None = None) -> Compiled:
    """Raises BadInput for a model that cannot be compiled, and CheckFailed for one that does not fit the target."""
    options = options or Options()
    return Compiler(as_model(source, options.channels_last)).compile(options)


class Compiler:
    """Use one of these to compile a model under several limits, as the search for plans is then done only once."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._layouts: dict[Hashable, list[Callable[[], Layout]]] = {}

    def compile(self, options: Options) -> Compiled:
        check_name(options.name)
        if options.target.core not in BACKENDS:
            raise BadInput(f"there is no core {options.target.core!r}; choose one of {', '.join(BACKENDS)}")
        backend = backend_for(options.target.core, options.target.flash_timing)
        stream = None if options.hop is None else stream_of(self.model.graph, options.hop)
        fitting, failures = [], []
        for layout, _ in groupby(search() for search in self._layouts_for(options, backend, stream)):
            try:
                fitting.append(self._compile(layout, backend, stream, options))
            except CheckFailed as failure:
                failures.append((layout.chooser.offered[0].ram, failure))
            if not failures:
                break  # The other layouts are for when the first does not fit.
        if not fitting:
            raise min(failures, key=lambda failure: failure[0])[1]
        figures = [(each.cycles, each.arena_size, each.flash) for each in fitting]
        return fitting[serving_aim(options.optimize, figures)]

    def better_hops(self, options: Options) -> list[int]:
        """Return hops near `options.hop` with which more layers reuse their rows."""
        if options.hop is None:
            return []
        backend = backend_for(options.target.core, options.target.flash_timing)
        stream = stream_of(self.model.graph, options.hop)
        return better_hops(self._layouts_for(options, backend, stream)[0]().graph, stream)

    def _layouts_for(self, options: Options, backend: Backend, stream: Stream | None) -> list[Callable[[], Layout]]:
        key = backend, options.fuse, options.optimize, stream
        if key not in self._layouts:
            self._layouts[key] = layouts(self.model.graph, backend, options, stream)
        return self._layouts[key]

    def _compile(self, layout: Layout, backend: Backend, stream: Stream | None, options: Options) -> Compiled:
        model, graph, storage, chooser, front = self.model, layout.graph, layout.storage, layout.chooser, layout.front
        clears = clears_state(model.graph, options.state)
        classes = list(stored_heads(model.graph.metadata).values())
        exact = not any(map(is_float, graph.ops))  # A float function of bytes is a table by now.
        has_state = bool(set(storage.state()) - set(front.state if front else ()))
        stateful, clears = has_state and not clears, has_state and clears
        self_test = None
        if options.self_test:
            answers = known_answers(model, exact, reset=clears or stream is not None)
            self_test = SelfTest(answers, exact, stream.row_bytes if stream else 0)
        stack = backend.machine.stack_bytes + (SELF_TEST_STACK if self_test else 0) + (PUSH_STACK if stream else 0)

        @cache
        def written(plan: Plan) -> tuple[Timeline, Sources]:
            timeline = unroll(plan, storage, layout.liveness)
            interface = Interface(
                name=options.name,
                inputs=graph.inputs,
                outputs=graph.outputs,
                arena_size=plan.ram,
                stack_size=stack,
                stateful=stateful,
                clears_state=clears,
                classes=classes,
                exact=exact,
                model_sha256=model.sha256,
                self_test=self_test,
                stream=stream,
            )
            members = [member for group in plan.groups for member in group.members]
            pushes = Pushes.of(stream, timeline, front) if stream and front else None
            return timeline, c_files(interface, backend, members, timeline, pushes)

        plan, notes = chooser.choose(
            _room(options, stack),
            lambda plan: _excess_flash(written(plan)[1], options),
            use_all_ram=options.ram is not None and options.optimize == "speed",
        )
        timeline, sources = written(plan)
        summary = steps(plan, storage, sources.step_flash, exact)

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
            steps=summary,
            blocks=blocks(plan, timeline),
            notes=model.notes + notes + (self_test.notes if self_test else []),
            exact=exact,
            stack_size=stack,
            cycles_of=backend.machine.name,
            trade=trade(chooser.offered),
            templates=sources.templates,
            model_sha256=model.sha256,
            stream=stream,
            longest_push=longest_push(plan, timeline, summary) if stream else 0,
        )


def _excess_flash(sources: Sources, options: Options) -> int:
    """The sources are over the tighter limit by so many bytes, which is not positive if they fit."""
    margin = math.ceil(CODE_MARGIN * sources.code_bytes) + _CALLER_BYTES
    needs = ((sources.flash, options.target.flash), (sources.flash + margin, options.flash))
    return max((needed - limit for needed, limit in needs if limit is not None), default=0)


def _room(options: Options, stack: int) -> Room:
    """The tighter of the target's limits and the user's applies. Only the user's limit on RAM counts the stack."""
    target = options.target
    own_ram, own_flash, asked_ram, asked_flash = (
        math.inf if size is None else size for size in (target.ram, target.flash, options.ram, options.flash)
    )
    names = [target.name or "the target"] if (target.ram, target.flash) != (None, None) else []
    if (options.ram, options.flash) != (None, None):
        names.append("the limits given")
    if asked_ram - stack < own_ram:
        return Room(" and ".join(names), asked_ram - stack, min(own_flash, asked_flash), stack)
    return Room(" and ".join(names), own_ram, min(own_flash, asked_flash))
