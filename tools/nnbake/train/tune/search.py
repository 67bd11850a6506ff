"""One worker's part in a search."""

import time
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import optuna
from optuna.trial import FrozenTrial, TrialState

from nnbake.common.errors import CheckFailed, NnbakeError
from nnbake.common.outputs import OutputFolder
from nnbake.common.progress import waiting
from nnbake.common.version import VERSION
from nnbake.importers import keras as keras_importer
from nnbake.train.recipe import Recipe
from nnbake.train.result_folder import result_folder
from nnbake.train.tune import space
from nnbake.train.tune.budget import Budget, Costs
from nnbake.train.tune.front import FileNames, Front, described
from nnbake.train.tune.study import fingerprint, holds_studies, open_study, sqlite_url
from nnbake.train.tune.validation import Validation

REJECTIONS_PER_TRIAL = 5  # so that a budget that nothing meets ends the search

_DATABASE = "study.db"
_RANDOM_TRIALS = 6  # before the sampler starts to learn from them


def tune(
    recipe: Recipe,
    source: Path | None,
    budget: Budget,
    out: Path,
    *,
    trials: int = 20,
    folds: int | None = None,
    seed: int = 0,
    storage: str | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> Front:
    """Work until the study has `trials` trained trials, whoever trained them, and write its front into `out`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)  # Optuna says so of heartbeats.
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        space.check_ranges(recipe)
        names = FileNames.of(recipe)
        result_folder(out, names.figures).check(names)
        if not storage:
            OutputFolder(out, recognise=holds_studies).check([_DATABASE])
        with waiting("Reading the data"):
            validation = Validation(recipe, source, folds, seed)
            name = _study_name(validation, source, budget, seed, out)
        out.mkdir(parents=True, exist_ok=True)
        keras_importer.start()
        with open_study(storage or sqlite_url(out / _DATABASE), name) as study:
            say(f"Study {name}: {len(_in_state(study, TrialState.COMPLETE))} of {trials} trials are done.")
            _Worker(study, validation, budget, seed, say).work(trials)
            front = Front.of(study, validation.recipe, budget, validation.method)
    front.write(out)
    return front


def _study_name(validation: Validation, source: Path | None, budget: Budget, seed: int, out: Path) -> str:
    recipe = validation.recipe
    settings = [
        recipe.model_dump_json(exclude={"name", "description", "credit", "notes"}),
        budget.board.model_dump_json(include={"family", "clock_mhz", "flash", "ram"}),
        *(budget.max_ms, budget.max_ram, budget.max_flash, budget.optimize, validation.folds, seed, VERSION),
    ]
    return f"{recipe.name}-{budget.board.name}-{fingerprint(settings, source, ignored=out)}"


def _in_state(study: optuna.Study, *states: TrialState) -> list[FrozenTrial]:
    return study.get_trials(deepcopy=False, states=states)


@dataclass
class _Worker:
    study: optuna.Study
    validation: Validation
    budget: Budget
    seed: int
    say: Callable[[str], None]

    def work(self, trials: int) -> None:
        if not self.study.trials:
            self.study.enqueue_trial(space.own_values(self.validation.recipe), skip_if_exists=True)
        while self._has_work(trials):
            self.study.optimize(self._objective, 1, callbacks=[lambda _, trial: self.say(described(trial))])

    def _has_work(self, trials: int) -> bool:
        """Wait while trials that are under way elsewhere would complete the study: their workers may yet die."""
        with waiting("Waiting for other workers' trials, or for a killed one's to lapse"):
            while True:
                optuna.storages.fail_stale_trials(self.study)
                every = self.study.get_trials(deepcopy=False)
                states = Counter(trial.state for trial in every)
                done = states[TrialState.COMPLETE]
                # One that was killed before its first heartbeat never lapses, and has drawn no values.
                running = sum(trial.state == TrialState.RUNNING and bool(trial.params) for trial in every)
                if done >= trials or states[TrialState.PRUNED] >= REJECTIONS_PER_TRIAL * trials:
                    return False
                if done + running < trials:
                    return True
                time.sleep(1)

    def _objective(self, trial: optuna.Trial) -> tuple[float, float, int]:
        from nnbake.importers.keras.framework import keras
        from nnbake.train.export import untrained

        # A seed for each trial: with one for the study, every worker and every restart would draw the same values.
        sampler_seed = (self.seed * 1_000_003 + trial.number) % 2**32
        trial.study.sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=sampler_seed)
        values = space.suggest(trial, self.validation.recipe)
        keras.backend.clear_session(free_memory=False)  # a forced collection is slow, and swallows a Ctrl-C
        try:
            self._refuse_repeat(trial)
            recipe = space.varied(self.validation.recipe, values)
            with waiting(f"Trial {trial.number}: compiling it untrained"):
                self._hold_to_budget(trial, untrained(recipe))
            accuracy, model = self.validation.score(recipe)
            costs = self._hold_to_budget(trial, model)  # the plan depends a little on the weights
        except NnbakeError as error:  # Only this trial's values are at fault, so the search goes on.
            trial.set_user_attr("rejected", str(error))
            raise optuna.TrialPruned from None
        return accuracy, costs.milliseconds, costs.flash

    def _refuse_repeat(self, trial: optuna.Trial) -> None:
        for other in _in_state(self.study, TrialState.COMPLETE, TrialState.PRUNED, TrialState.RUNNING):
            if other.params == trial.params and (other.number < trial.number or other.state.is_finished()):
                raise CheckFailed(f"it repeats trial {other.number}")

    def _hold_to_budget(self, trial: optuna.Trial, model: bytes) -> Costs:
        verdict = self.budget.judge(model)
        trial.set_user_attr("costs", asdict(verdict.costs))
        if verdict.reasons:
            trial.set_constraint("budget", verdict.excess)
            raise CheckFailed("; ".join(verdict.reasons))
        return verdict.costs
