"""`tune`, on made-up recordings of a slow and a fast swing."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.cli import main
from support.folders import assert_refused
from support.postgres import postgres_url
from support.signals import RECIPE, write_folder

pytest.importorskip("tensorflow", reason="needs the train extra")
import optuna
from optuna.trial import TrialState

from nnbake.boards import load_board
from nnbake.train import experiment, export, splits
from nnbake.train.recipe import load_recipe
from nnbake.train.tune import Budget, study
from nnbake.train.tune.validation import Validation

SEARCH = """
[search]
filters = { keys = ["layers.0.filters"], choices = [4, 6, 8, 400, 500, 600] }
rate = { keys = ["training.learning_rate"], low = 0.01, high = 0.04, log = true }
"""
QUICK = RECIPE.replace('["dee"]', '["dee"]\nvalidation = ["cy"]').replace("epochs = 12", "epochs = 4")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("pace"))


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "pace.toml").write_text(QUICK + SEARCH)
    return tmp_path / "pace.toml"


@pytest.fixture
def words(recipe, data, tmp_path):
    return ["tune", recipe, "--data", data, "--board", "cloudjam", "-o", tmp_path / "out"]


@pytest.fixture
def trainings(monkeypatch):
    """The recipe, data and split of each training in this process."""
    seen, run = [], experiment.run
    monkeypatch.setattr(experiment, "run", lambda *given, **more: seen.append(given[:3]) or run(*given, **more))
    return seen


def nnbake(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def front_of(*words):
    done = nnbake(*words, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@contextmanager
def another_worker(words):
    command = [sys.executable, "-m", "nnbake", *map(str, words)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for_a_trained_trial(process):
    """Returns the study's name."""
    name = process.stderr.readline().split()[1].rstrip(":")
    assert any("bytes of flash" in line and "rejected" not in line for line in process.stderr)
    return name


def test_only_what_fits_is_trained_and_never_on_the_test_group(words, recipe, data, trainings, tmp_path):
    words += ["--set", "layers.0.filters=400", "--trials", 3, "--max-flash", "10K"]
    front = front_of(*words)
    assert len(front["trained"]) == len(trainings) == 3
    assert front["trained"][0]["accuracy"] == max(each["accuracy"] for each in front["trained"])
    assert all(each["flash"] <= 10240 for each in front["trained"])
    too_large = [each for each in front["rejected"] if "bytes of flash, over 10,240" in each["rejected"]]
    assert too_large and all(each["values"]["filters"] >= 400 for each in too_large)
    for tried, dataset, split in trainings:
        assert tried.layers[0].filters < 400
        assert set(dataset.groups[split.train]) == {"ann", "bob"} and set(dataset.groups[split.test]) == {"cy"}
    assert too_large[0]["values"] == {"filters": 400, "rate": 0.02}, "the recipe as written comes first"

    costs = np.array([[-each["accuracy"], each["milliseconds"], each["flash"]] for each in front["trained"]])
    beaten = [((costs <= own).all(axis=1) & (costs < own).any(axis=1)).any() for own in costs]
    assert [not each["on_front"] for each in front["trained"]] == beaten

    out, best = tmp_path / "out", front["trained"][0]
    assert (out / "pace_front.png").read_bytes().startswith(b"\x89PNG")
    tuned = load_recipe(out / "pace_tuned.toml")
    assert tuned.layers[0].filters == best["values"]["filters"]
    assert f"filters {tuned.layers[0].filters}" in tuned.description

    (out / ".nnbake-results").unlink()  # 0.1.0 kept no record
    again = nnbake(*words)
    assert "3 of 3 trials are done" in again.stderr and len(trainings) == 3
    assert f"{best['accuracy']:.1%}" in again.stdout and f"{best['flash']:,}" in again.stdout

    assert nnbake("train", out / "pace_tuned.toml", "--data", data, "-o", out).exit_code == 0
    analysis = json.loads(nnbake("analyze", out / "pace_tuned.tflite", "--board", "cloudjam", "--json").stdout)
    assert analysis["fits"] and (analysis["flash"], analysis["ram"]) == (best["flash"], best["ram"])
    assert nnbake("validate", out / "pace_tuned.tflite", "--board", "cloudjam").exit_code == 0


@pytest.mark.parametrize("name", ["pace_tuned.toml", "pace_front.json", "pace_front.png", "study.db"])
def test_a_users_file_stops_the_search_before_it_starts(words, trainings, tmp_path, name):
    out = tmp_path / "out"
    out.mkdir()
    with closing(sqlite3.connect(out / name)) as database:
        database.execute("CREATE TABLE patients (name)")
    assert_refused(lambda: nnbake(*words), out, name)
    assert not trainings


def test_a_budget_that_nothing_meets_ends_the_search_untrained(words, trainings, tmp_path):
    done = nnbake(*words, "--trials", 1, "--max-ms", 0.001)
    assert done.exit_code == 1 and "all 5 trials were rejected" in done.stderr and not trainings
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["study.db"]


def test_the_board_is_a_limit_too_and_the_front_end_counts(recipe):
    wide = load_recipe(recipe).changed({"data.window": 4096, "data.components": 200})
    verdict = Budget(load_board("cloudjam_f401")).judge(export.untrained(wide))
    assert "does not fit cloudjam_f401" in verdict.reasons[0] and verdict.excess > 0
    assert verdict.costs.flash > 4096 * 200


def test_test_groups_given_as_a_share_stay_the_same_whatever_the_window(recipe, data):
    search = {"window": {"keys": ["data.window"], "choices": [100, 200]}}
    shared = load_recipe(recipe).changed({"split": {"test": 0.25}, "search": search})
    validation, dataset = Validation(shared, data, None, 0), shared.data.load(data, shared.heads)
    assert validation.recipe.split.test == sorted(set(dataset.groups[splits.fixed(dataset, shared.split).test]))
    assert validation.folds == 3


def test_a_killed_search_resumes_and_loses_no_finished_trial(words, trainings, tmp_path, monkeypatch):
    url = study.sqlite_url(tmp_path / "out/study.db")
    with another_worker([*words, "--trials", 50]) as process:
        stored = optuna.load_study(study_name=wait_for_a_trained_trial(process), storage=url)
        while not (stored.trials[-1].state == TrialState.RUNNING and len(stored.trials[-1].params) == 2):
            time.sleep(0.01)
    finished = {trial.number: trial.values[0] for trial in stored.get_trials(states=[TrialState.COMPLETE])}
    (cut_short,) = stored.get_trials(states=[TrialState.RUNNING])

    monkeypatch.setattr(study, "GRACE_SECONDS", 2)
    front = front_of(*words, "--trials", len(finished) + 1)
    assert finished.items() < {each["number"]: each["accuracy"] for each in front["trained"]}.items()
    assert len(trainings) == 1
    assert stored.trials[cut_short.number + 1].params == cut_short.params, "the trial that was cut short is run again"


@pytest.mark.filterwarnings("ignore:.*experimental")
def test_two_workers_share_a_study_in_postgresql(words, trainings, tmp_path):
    with postgres_url() as url:

        def join(_):
            with study.open_study(url, "race") as joined:
                return joined.study_name

        with ThreadPoolExecutor(3) as pool:  # on an empty database, where they race to create the tables
            assert list(pool.map(join, range(3))) == ["race"] * 3

        words += ["--storage", url, "--trials", 5, "--max-flash", "10K"]
        with another_worker([*words, "-o", tmp_path / "theirs"]) as process:
            wait_for_a_trained_trial(process)
            ours = front_of(*words)
            assert process.wait() == 0
        refused = nnbake(*words, "--storage", url.replace("nnbake:", "nnbake:mistyped"))

    theirs = json.loads((tmp_path / "theirs/pace_front.json").read_text())
    assert ours["study"] == theirs["study"] and not (tmp_path / "out/study.db").exists()
    assert 0 < len(trainings) < len(ours["trained"]) <= 6, "both trained some; a tie for the last may add one"
    assert len({json.dumps(each["values"]) for each in ours["trained"]}) == len(ours["trained"])
    assert refused.exit_code == 2 and "authentication failed" in refused.stderr and "mistyped" not in refused.output


def test_other_data_or_limits_make_another_study(tmp_path):
    folder, moved = write_folder(tmp_path / "here"), write_folder(tmp_path / "there")
    first = study.fingerprint([10], folder, folder / "out")
    (folder / "out").mkdir()
    (folder / "out/study.db").write_text("trials")
    assert first == study.fingerprint([10], folder, folder / "out") == study.fingerprint([10], moved, tmp_path)
    (moved / "ann_slow.csv").write_text((moved / "bob_slow.csv").read_text())
    assert len({first, study.fingerprint([11], folder, folder / "out"), study.fingerprint([10], moved, tmp_path)}) == 3


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--set", "search={}"], "no [search] table"),
        (["--set", "search.rate.low=0.0"], "search.rate: "),
        (["--set", 'search.rate.keys=["split.test"]'], "must be the same in every trial"),
        (["--set", 'split={test=["bob","cy","dee"]}'], "two groups besides the test groups"),
        (["--folds", 9], "cannot make 9 folds of 3 groups"),
        (["--storage", "study.db"], "takes a database URL"),
        (["--max-ram", "lots"], "give bytes"),
    ],
)
def test_bad_input_is_refused_before_any_training(words, more, message, trainings):
    done = nnbake(*words, *more)
    assert done.exit_code == 2 and message in done.stderr and not trainings
