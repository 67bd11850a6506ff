"""What a model will cost, by the compiler's own figures, and whether it fits a board. Nothing is built or run."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nnbake.apps.activity.carried import compile_beside_front_end
from nnbake.apps.activity.front_end import Cost, FrontEnd, cost
from nnbake.boards import Board, load_board
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.targets import Core, Size, parse_size
from nnbake.compiler import Compiled, Compiler, Options, Target
from nnbake.generation import target_for
from nnbake.importers import as_model
from nnbake.quantize import quantize
from nnbake.reference import sample_inputs
from nnbake.tflite import Model

_NOTHING = Cost(cycles=0, ram=0, flash=0)
_CALIBRATION_RUNS = 5  # one of each kind of generated input


@dataclass(frozen=True)
class Analysis:
    """The totals count the front end, if the model carries one."""

    compiler: Compiler = field(repr=False, compare=False)
    compiled: Compiled  # if it does not fit: as planned with no limit
    options: Options  # the target is the room that the board's firmware leaves for the network
    layer_count: int
    front_end: Cost | None
    board: Board | None
    misfit: str | None  # why it does not fit the board or the user's limits

    @property
    def model(self) -> Model:
        return self.compiler.model

    @property
    def cycles(self) -> int:
        return self.compiled.cycles + (self.front_end or _NOTHING).cycles

    @property
    def ram(self) -> int:
        return self.compiled.arena_size + (self.front_end or _NOTHING).ram

    @property
    def ram_with_stack(self) -> int:
        """The figure that `--ram` limits."""
        return self.ram + self.compiled.stack_size

    @property
    def flash(self) -> int:
        return self.compiled.flash + (self.front_end or _NOTHING).flash

    @property
    def milliseconds(self) -> float | None:
        """The time that the estimated cycles take at the board's clock, whatever its core."""
        return self.cycles / self.board.clock_mhz / 1000 if self.board else None

    @property
    def cycles_are(self) -> str:
        said = cycles_are(self.compiled.cycles_of, self.options.target.core)
        apart = self.front_end and not _names(self.compiled.cycles_of, Core.CORTEX_M4)
        return f"{said}; the front end's are for a Cortex-M4" if apart else said

    @property
    def has_own_costs(self) -> bool:
        """Whether the estimates are for the target's own core."""
        return _names(self.compiled.cycles_of, self.options.target.core)

    @property
    def limited(self) -> bool:
        """Whether the user gave a limit on RAM or on flash."""
        return self.options.ram is not None or self.options.flash is not None

    @property
    def free_layers(self) -> list[int]:
        """The layers that need no kernel."""
        return sorted(set(range(self.layer_count)).difference(*(step.layers for step in self.compiled.steps)))

    @cached_property
    def quantized(self) -> "Analysis | None":
        """The figures of a float model in int8. It is calibrated on generated inputs, as only its costs matter."""
        if self.compiled.exact or any(op.kind == "QUANTIZE" for op in self.model.graph.ops):
            return None
        graph, options = self.model.graph, self.options
        samples = [np.stack(runs) for runs in zip(*sample_inputs(graph, _CALIBRATION_RUNS), strict=True)]
        try:
            model = quantize(graph, samples, strict=False).model
        except (BadInput, CheckFailed):  # Part of it is quantized already, or these inputs are no use to it.
            return None
        core, ram, flash = options.target.core, options.ram, options.flash
        return analyze(
            model,
            self.board,
            core=core,
            ram=ram,
            flash=flash,
            optimize=options.optimize,
            state=options.state,
            hop=options.hop,
        )

    @cached_property
    def better_hops(self) -> dict[int, int]:
        """The hops near the given one that let more layers reuse their rows, each with its cycles."""
        options = unlimited(self.options)
        hops = self.compiler.better_hops(options)
        return {hop: self.compiler.compile(replace(options, hop=hop)).cycles for hop in hops}

    def on(self, board: Board) -> "Analysis":
        """Return the figures for a board's own room, without the user's limits."""
        if board == self.board and not self.limited:
            return self
        compiled, room = self.compiled, target_for(board, None, FrontEnd.of_model(self.model.graph.metadata))
        same_costs = (room.core, room.flash_timing) == (self.options.target.core, self.options.target.flash_timing)
        unconstrained = not compiled.notes and not self.limited and same_costs
        if unconstrained and compiled.arena_size <= (room.ram or 0) and compiled.flash <= (room.flash or 0):
            return replace(self, options=replace(self.options, target=room), board=board, misfit=None)  # the same plan
        return analyze(
            self.compiler, board, optimize=self.options.optimize, state=self.options.state, hop=self.options.hop
        )

    def replanned(self, options: Options) -> "Analysis":
        """Unlike `analyze`, this raises CheckFailed if no plan fits."""
        return replace(self, compiled=compile_beside_front_end(self.compiler, options), options=options, misfit=None)

    def check(self) -> None:
        if self.misfit:
            raise CheckFailed(self.misfit)

    def as_dict(self) -> dict[str, Any]:
        compiled, room = self.compiled, self.options.target
        quantized = self.quantized.as_dict() if self.quantized else None
        fields = ("label", "layers", "group", "shape", "macs", "cycles", "ram", "flash")
        return {
            "format": 1,
            "optimize": self.options.optimize,
            "core": room.core,
            "cycles": self.cycles,
            "cycles_are": self.cycles_are,
            "milliseconds": self.milliseconds,
            "macs": compiled.macs,
            "arena": compiled.arena_size,
            "ram": self.ram,
            "stack": compiled.stack_size,
            "flash": self.flash,
            "stateful": compiled.stateful,
            "hop": self.options.hop,
            "longest_push": compiled.longest_push if compiled.stream else None,
            "better_hops": [{"hop": hop, "cycles": cycles} for hop, cycles in self.better_hops.items()],
            "front_end": asdict(self.front_end) if self.front_end else None,
            "board": self.board.name if self.board else None,
            "room": {"arena": room.ram, "flash": room.flash} if self.board else None,
            "limits": {"ram": self.options.ram, "flash": self.options.flash},
            "fits": not self.misfit if self.board or self.limited else None,
            "misfit": self.misfit,
            "quantized": quantized and {key: quantized[key] for key in ("cycles", "ram", "flash", "fits")},
            "notes": compiled.notes,
            "free_layers": self.free_layers,
            "kernels": [{name: getattr(step, name) for name in fields} for step in compiled.steps],
        }


def analyze(
    model: Path | bytes | Model | Compiler,
    board: Board | Path | str | None = None,
    *,
    core: str | None = None,
    ram: Size = None,
    flash: Size = None,
    optimize: str = "speed",
    state: str = "auto",
    channels_last: bool = False,
    hop: int | None = None,
    planned: Compiled | None = None,
) -> Analysis:
    """A model that is too large still gets its figures; `check()` raises.

    `planned` is the model as the runner was built with these settings, which saves planning it again. A model with a
    front end is planned anew all the same, because its own firmware leaves it less room than the runner.
    """
    compiler = model if isinstance(model, Compiler) else Compiler(as_model(model, channels_last))
    loaded = compiler.model
    chosen = load_board(board, core) if board else None
    front_end = FrontEnd.of_model(loaded.graph.metadata)
    room, misfit = target_for(chosen, core, front_end), None
    options = Options(
        optimize=optimize, state=state, target=room, ram=parse_size(ram), flash=parse_size(flash), hop=hop
    )
    try:
        compiled = planned if planned and not front_end else compile_beside_front_end(compiler, options)
    except CheckFailed as failure:
        compiled, misfit = compiler.compile(unlimited(options)), str(failure)
    layer_count = 1 + max((layer for op in loaded.graph.ops for layer in op.layers), default=-1)
    return Analysis(compiler, compiled, options, layer_count, cost(front_end) if front_end else None, chosen, misfit)


def unlimited(options: Options) -> Options:
    return replace(
        options, target=Target(options.target.core, flash_timing=options.target.flash_timing), ram=None, flash=None
    )


def cycles_are(machine: str, core: str) -> str:
    """Say whose cycles the estimates are. A core with no cost model of its own is weighed in another's."""
    estimates = f"the cost model's estimates for {machine}"
    return estimates if _names(machine, core) else f"{estimates}, as it has none for {core}"


def _names(machine: str, core: str) -> bool:
    return core in machine.lower().split()
