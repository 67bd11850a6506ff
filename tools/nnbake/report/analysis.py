"""What a model will cost, by the compiler's own figures, and whether it fits a board. Nothing is built or run."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from nnbake.apps.activity import firmware as activity
from nnbake.apps.activity.front_end import Cost, FrontEnd, cost
from nnbake.boards import Board
from nnbake.common.errors import CheckFailed
from nnbake.compiler import Compiled, Options, Target, compile_model
from nnbake.tflite import read_model

CYCLES_ARE = "the cost model's estimates for a Cortex-M4 with STM32L4 flash"

_NOTHING = Cost(cycles=0, ram=0, flash=0)


@dataclass(frozen=True)
class Analysis:
    """The totals count the front end, if the model carries one."""

    compiled: Compiled  # if it does not fit: as planned with no limit
    options: Options  # the target is the room that the board's firmware leaves for the network
    layer_count: int
    front_end: Cost | None
    board: Board | None
    misfit: str | None  # why it does not fit the board

    @property
    def cycles(self) -> int:
        return self.compiled.cycles + (self.front_end or _NOTHING).cycles

    @property
    def ram(self) -> int:
        return self.compiled.arena_size + (self.front_end or _NOTHING).ram

    @property
    def flash(self) -> int:
        return self.compiled.flash + (self.front_end or _NOTHING).flash

    @property
    def milliseconds(self) -> float | None:
        """Of the estimated cycles at the board's clock, whatever its core."""
        return self.cycles / self.board.clock_mhz / 1000 if self.board else None

    @property
    def free_layers(self) -> list[int]:
        """Those that need no kernel."""
        return sorted(set(range(self.layer_count)).difference(*(step.layers for step in self.compiled.steps)))

    def on(self, board: Board) -> "Analysis":
        if board == self.board:
            return self
        compiled, room = self.compiled, _room(board, FrontEnd.of_model(read_model(self.compiled.model).graph.metadata))
        unconstrained = not compiled.notes and room.core == self.options.target.core
        if unconstrained and compiled.arena_size <= (room.ram or 0) and compiled.flash <= (room.flash or 0):
            return replace(self, options=replace(self.options, target=room), board=board, misfit=None)  # the same plan
        return analyze(compiled.model, board, optimize=self.options.optimize, state=self.options.state)

    def check(self) -> None:
        if self.misfit:
            raise CheckFailed(self.misfit)

    def as_dict(self) -> dict[str, Any]:
        compiled, room = self.compiled, self.options.target
        shown = ("label", "layers", "group", "shape", "macs", "cycles", "ram", "flash")
        return {
            "format": 1,
            "optimize": self.options.optimize,
            "cycles": self.cycles,
            "cycles_are": CYCLES_ARE,
            "milliseconds": self.milliseconds,
            "macs": compiled.macs,
            "arena": compiled.arena_size,
            "ram": self.ram,
            "flash": self.flash,
            "stateful": compiled.stateful,
            "front_end": asdict(self.front_end) if self.front_end else None,
            "board": self.board.name if self.board else None,
            "room": {"arena": room.ram, "flash": room.flash} if self.board else None,
            "fits": not self.misfit if self.board else None,
            "misfit": self.misfit,
            "notes": compiled.notes,
            "free_layers": self.free_layers,
            "kernels": [{name: getattr(step, name) for name in shown} for step in compiled.steps],
        }


def analyze(
    model: Path | bytes, board: Board | None = None, *, optimize: str = "speed", state: str = "auto"
) -> Analysis:
    """A model that is too large still gets its figures; `check()` raises."""
    graph = read_model(model).graph
    front_end = FrontEnd.of_model(graph.metadata)
    room = _room(board, front_end) if board else Target()
    options, misfit = Options(optimize=optimize, state=state, target=room), None
    try:
        compiled = compile_model(model, options)
    except CheckFailed as failure:
        compiled, misfit = compile_model(model, replace(options, target=Target(room.core))), str(failure)
    layer_count = 1 + max((layer for op in graph.ops for layer in op.layers), default=-1)
    return Analysis(compiled, options, layer_count, cost(front_end) if front_end else None, board, misfit)


def _room(board: Board, front_end: FrontEnd | None) -> Target:
    return activity.room(board, front_end) if front_end else board.target()
