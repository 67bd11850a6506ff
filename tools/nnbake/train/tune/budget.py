"""What a trial's model may cost, front end included."""

from dataclasses import dataclass

from nnbake.boards import Board
from nnbake.report.analysis import Analysis, analyze


@dataclass(frozen=True)
class Costs:
    """The compiler's figures."""

    milliseconds: float
    ram: int
    flash: int


@dataclass(frozen=True)
class Verdict:
    costs: Costs
    reasons: list[str]  # why it is over budget
    excess: float  # how far over, as a sum of fractions of the limits; the sampler steers by it


@dataclass(frozen=True)
class Budget:
    board: Board
    max_ms: float | None = None
    max_ram: int | None = None
    max_flash: int | None = None
    optimize: str = "speed"

    def judge(self, model: bytes) -> Verdict:
        analysis = analyze(model, self.board, ram=self.max_ram, flash=self.max_flash, optimize=self.optimize)
        assert analysis.milliseconds is not None
        costs = Costs(analysis.milliseconds, analysis.ram, analysis.flash)
        limits = [
            (costs.milliseconds, self.max_ms, "an estimated {:,.2f} ms, over {:g}"),
            (analysis.ram_with_stack, self.max_ram, "{:,} bytes of RAM with the stack, over {:,}"),
            (costs.flash, self.max_flash, "{:,} bytes of flash, over {:,}"),
        ]
        over = {text.format(cost, limit): cost / limit - 1 for cost, limit, text in limits if limit and cost > limit}
        if analysis.misfit:
            over[" ".join(analysis.misfit.split())] = _overflow(analysis)
        return Verdict(costs, list(over), sum(over.values()))


def _overflow(analysis: Analysis) -> float:
    """Return the fraction by which the model exceeds the board's own room."""
    compiled, room = analysis.compiled, analysis.options.target
    return max(compiled.arena_size / (room.ram or 1), compiled.flash / (room.flash or 1), 1) - 1
