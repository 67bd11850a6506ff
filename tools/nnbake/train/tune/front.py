"""A study's outcome: the trials that no other beats in accuracy, latency and flash at once."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from optuna.trial import FrozenTrial, TrialState

from nnbake.backends import backend_for
from nnbake.common.errors import CheckFailed
from nnbake.report.analysis import cycles_are
from nnbake.report.terminal import Rows
from nnbake.train.plots import as_png
from nnbake.train.recipe import Recipe
from nnbake.train.result_folder import result_folder
from nnbake.train.tune import space
from nnbake.train.tune.budget import Budget


class FileNames(NamedTuple):
    best: str
    figures: str
    plot: str

    @staticmethod
    def of(recipe: Recipe) -> "FileNames":
        return FileNames(f"{recipe.name}_tuned.toml", f"{recipe.name}_front.json", f"{recipe.name}_front.png")


@dataclass(frozen=True)
class Trained:
    number: int
    values: dict[str, Any]
    accuracy: float
    milliseconds: float
    ram: int
    flash: int
    on_front: bool


@dataclass(frozen=True)
class Front:
    study: str
    recipe: Recipe
    budget: Budget
    method: str  # what the accuracy is
    trained: list[Trained]  # the most accurate first; of equals, the fastest, then the smallest
    rejected: list[FrozenTrial]

    @staticmethod
    def of(study: optuna.Study, recipe: Recipe, budget: Budget, method: str) -> "Front":
        rejected = study.get_trials(states=[TrialState.PRUNED])
        complete = study.get_trials(states=[TrialState.COMPLETE])
        if not complete:
            nearest = min(rejected, key=lambda trial: trial.constraints.get("budget", float("inf")))
            raise CheckFailed(
                f"all {len(rejected)} trials were rejected: widen the ranges, or the budget. The nearest:\n"
                f"  {described(nearest)}"
            )
        best = {trial.number for trial in study.best_trials}
        trained = [
            Trained(
                each.number, _values(each), each.values[0], **each.user_attrs["costs"], on_front=each.number in best
            )
            for each in complete
        ]
        trained.sort(key=lambda each: (-each.accuracy, each.milliseconds, each.flash))
        return Front(study.study_name, recipe, budget, method, trained, rejected)

    @property
    def best_file(self) -> str:
        return FileNames.of(self.recipe).best

    @property
    def legend(self) -> str:
        board = self.budget.board
        estimates = cycles_are(backend_for(board.core, board.flash_timing).machine.name, board.core)
        return (
            f"Accuracy is {self.method}. Time is at {board.clock_mhz} MHz, from {estimates}. "
            "RAM and flash are bytes. All three count the front end, if there is one."
        )

    def rows(self) -> Rows:
        rows = [["trial", "accuracy", "ms", "RAM", "flash", *self.recipe.search]]
        for each in (each for each in self.trained if each.on_front):
            figures = [f"{each.accuracy:.1%}", f"{each.milliseconds:,.2f}", f"{each.ram:,}", f"{each.flash:,}"]
            rows.append([str(each.number), *figures, *(str(each.values[name]) for name in self.recipe.search)])
        return rows

    def as_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            "study": self.study,
            "board": self.budget.board.name,
            "method": self.legend,
            "best": self.trained[0].number,
            "recipe": self.best_file,
            "trained": list(map(asdict, self.trained)),
            "rejected": [{"number": each.number, "values": _values(each), **each.user_attrs} for each in self.rejected],
        }

    def write(self, out: Path) -> None:
        best = self.trained[0]
        heading = f"# Trial {best.number}, the best of {len(self.trained)}: {best.accuracy:.1%}, {self.method}.\n"
        # The old description may state the very values that have changed, and would go on the model's card.
        description = f"The recipe {self.recipe.name}, tuned for {self.budget.board.name}: {_listed(best.values)}."
        tuned = space.varied(self.recipe, best.values).changed({"description": description})
        names = FileNames.of(self.recipe)
        files: dict[str, str | bytes] = {
            names.best: heading + tuned.to_toml(),
            names.figures: json.dumps(self.as_dict(), indent=2),
            names.plot: self._plot(),
        }
        result_folder(out, names.figures).write(files)

    def _plot(self) -> bytes:
        figure = Figure((9.6, 4), layout="constrained")
        panels = figure.subplots(1, 2, sharey=True)
        costs = {"estimated time, ms": lambda each: each.milliseconds, "flash, KiB": lambda each: each.flash / 1024}
        kinds = {"on the front": (True, {"color": "C0"}), "beaten": (False, {"color": "grey", "marker": "x"})}
        for axes, (title, cost) in zip(panels, costs.items(), strict=True):
            for label, (on_front, style) in kinds.items():
                points = [each for each in self.trained if each.on_front == on_front]
                axes.scatter(list(map(cost, points)), [each.accuracy for each in points], label=label, **style)
            for each in (each for each in self.trained if each.on_front):
                axes.annotate(each.number, (cost(each), each.accuracy), (4, 4), textcoords="offset points")
            axes.set_xlabel(title)
            axes.margins(0.1)
            axes.grid(alpha=0.3)
        panels[0].set_ylabel("balanced accuracy in validation")
        panels[0].yaxis.set_major_formatter(PercentFormatter(1))
        panels[1].legend()
        figure.suptitle(f"{self.recipe.name} on {self.budget.board.title}", parse_math=False)
        return as_png(figure)


def described(trial: FrozenTrial) -> str:
    start = f"Trial {trial.number} ({_listed(_values(trial))})"
    if trial.state != TrialState.COMPLETE:
        return f"{start} is rejected: {trial.user_attrs['rejected']}"
    accuracy, milliseconds, flash = trial.values
    return f"{start}: {accuracy:.1%}, an estimated {milliseconds:,.2f} ms, {flash:,.0f} bytes of flash"


def _listed(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in values.items())


def _values(trial: FrozenTrial) -> dict[str, Any]:
    return {name: space.tidy(value) for name, value in trial.params.items()}
