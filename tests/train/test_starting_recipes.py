"""What the recipes of `nnbake init` rely on: mixup, a step count, mirroring, regression, and the warnings."""

import numpy as np
import pytest

from support.signals import motion, write_csv, write_folder

pytest.importorskip("tensorflow", reason="needs the train extra")
from nnbake.apps.activity.front_end import Layout, Signal
from nnbake.common.errors import BadInput
from nnbake.train import sampling
from nnbake.train.commands import evaluate, train
from nnbake.train.recipe import parse_recipe
from nnbake.train.scoring import figures
from nnbake.train.signal_augment import Augment, varied_windows
from nnbake.train.starter import Answers, draft_recipe
from nnbake.train.tables import warnings


def drafted(data, **answers):
    return parse_recipe(draft_recipe(data, Answers(**answers)).text.encode(), "mine", "mine")


def test_a_drafted_recipe_learns_classes_and_a_number_together(tmp_path):
    for seed, who in enumerate(f"s{number}" for number in range(10)):
        for label, hz in (("slow", 1), ("slow", 1.5), ("fast", 2.5), ("fast", 3)):
            cadence = np.where(np.arange(400) % 50, np.nan, 1000 + 60 * hz)  # once a second, and far from zero
            values = np.column_stack([motion(hz, seconds=8, seed=seed), cadence])
            write_csv(tmp_path / f"data/{who}_{label}_{round(10 * hz)}.csv", values, "x,y,z,cadence")
    recipe = drafted(tmp_path / "data", rate=50)
    heads = [recipe.heads[0].model_dump(), {"name": "cadence", "type": "regression", "unit": "rpm"}]
    layers = [recipe.layers[0].model_dump(), {"type": "global_average_max_pool"}]
    steady = {"data.augment.stretch": 1, "data.augment.gain": 1, "training.mixup": 0}
    recipe = recipe.changed({"heads": heads, "layers": layers, "training.steps": 500, **steady})
    results = train(recipe, tmp_path / "data", tmp_path / "out")

    errors = results["summary"]["cadence"]["int8"]
    assert results["summary"]["activity"]["int8"]["balanced_accuracy"]["mean"] > 0.9
    assert errors["constant_error"]["mean"] == pytest.approx(45)
    assert errors["mean_absolute_error"]["mean"] < 15
    card = (tmp_path / "out/mine.md").read_text()
    assert "| cadence, in rpm |" in card
    assert f"{errors['mean_absolute_error']['mean']:.4g} |" in card
    assert (tmp_path / "out/mine.errors.png").is_file()
    again = evaluate(recipe, tmp_path / "data", model=(tmp_path / "out/mine.tflite").read_bytes())
    assert again["summary"]["cadence"]["int8"] == errors


def test_an_answer_cannot_be_a_signal_and_epochs_replace_steps(tmp_path):
    recipe = drafted(write_folder(tmp_path), rate=50, names="{subject}_{label}")
    assert recipe.changed({"training.epochs": 2}).training.steps is None
    recipe = recipe.changed({"heads": [{"name": "x", "type": "regression"}]})
    with pytest.raises(BadInput, match="both an answer and one of the signals"):
        recipe.data.load(tmp_path, recipe.heads)


def test_mixup_weighs_the_answers_as_it_blends_the_inputs():
    values = np.arange(8, dtype=np.float32)[:, None]
    inputs, answers, weights = sampling.mixed(values, values, np.ones_like(values), 1.0, np.random.default_rng(0))
    assert np.allclose(inputs, (answers * weights).sum(axis=0))
    assert np.allclose(weights.sum(axis=0), 1)
    assert not np.allclose(inputs, values)


def test_a_mirror_turns_a_gyroscope_the_other_way():
    sensors = (("accelerometer", "g"), ("gyroscope", "rad/s"))
    signals = [Signal(channels=list("xyz"), sensor=sensor, unit=unit, range=8) for sensor, unit in sensors]
    layout, stream = Layout(rate=50, window=4, hop=2, signals=signals), np.tile(np.int16([1, 2, 3, 4, 5, 6]), (9, 1))
    starts, bounds = np.zeros(20, int), np.tile([0, 9], (20, 1))
    windows = varied_windows(Augment(mirror="x"), layout, stream, starts, bounds, np.random.default_rng(0))
    assert {tuple(window[:, 0]) for window in windows} == {(1, 2, 3, 4, 5, 6), (-1, 2, 3, 4, -5, -6)}


def test_a_lost_class_is_named_with_what_it_is_taken_for():
    truth = np.repeat([0, 1, 2], 100)
    said = np.concatenate([truth[:200], np.repeat([0, 1, 2], [30, 69, 1])])
    own = figures(truth, np.eye(4)[said], ["lying", "sitting", "standing", "never tested"])
    results = {"summary": {"pose": {"int8": {}}}, "runs": [{"figures": {"pose": {"int8": own}}}]}
    assert warnings(results) == [
        '"standing" is almost never recognised: 1% of its test examples are. '
        'It is taken for "sitting" (69%) or "lying" (30%).'
    ]
