"""`train`, `evaluate` and `compare`, on made-up recordings of a slow and a fast swing."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.apps.activity.front_end import FrontEnd, cost
from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.common.paths import MODELS
from nnbake.ir.labels import stored_heads
from nnbake.tflite import read_model
from support.folders import assert_refused
from support.labels import without_names
from support.signals import RECIPE, write_folder

pytest.importorskip("tensorflow", reason="needs the train extra")
from nnbake.train import experiment, export, network, splits
from nnbake.train.dataset import UNLABELLED, Dataset, Feed
from nnbake.train.fit import fit
from nnbake.train.recipe import load_recipe
from nnbake.train.scoring import figures
from support.recipes import recipe_from

PACE = recipe_from(RECIPE)


def nnbake(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def results_of(*words):
    done = nnbake(*words, "--json")
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """The words that name the recipe and its data."""
    folder = tmp_path_factory.mktemp("pace")
    (folder / "pace.toml").write_text(RECIPE)
    return folder / "pace.toml", "--data", write_folder(folder / "data")


@pytest.fixture(scope="module")
def trained(inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    return out, results_of("train", *inputs, "-o", out, "--seeds", 2)


def test_train_writes_a_model_that_learnt_and_its_card(trained):
    out, results = trained
    kinds = ("confusion.png", "json", "keras", "learning.png", "md", "roc.png", "tflite")
    assert sorted(path.name for path in out.glob("[!.]*")) == [f"pace.{kind}" for kind in kinds]
    assert results["summary"]["pace"]["int8"]["balanced_accuracy"]["min"] > 0.95
    graph = read_model(out / "pace.tflite").graph
    assert stored_heads(graph.metadata) == {"pace": ("slow", "fast")}
    assert FrontEnd.of_model(graph.metadata).layout == PACE.data.layout
    card = (out / "pace.md").read_text()
    assert "Trained on ann, bob, cy (222 examples); tested on dee (74 examples)" in card
    assert "| Front end |" in card


def test_a_seed_gives_the_same_model_again(inputs, trained, tmp_path):
    out, results = trained
    assert nnbake("train", *inputs, "-o", tmp_path, "--seed", 0).exit_code == 0
    assert (tmp_path / "pace.tflite").read_bytes() == (out / "pace.tflite").read_bytes()
    assert results["runs"][0]["histories"] != results["runs"][1]["histories"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("train", f"pace.{kind}") for kind in ("tflite", "keras", "md", "json", "roc.png", "learning.png")),
        *(("evaluate", f"pace.fixed.{kind}") for kind in ("json", "confusion.png")),
    ],
)
def test_a_users_file_stops_the_command_before_any_training(inputs, tmp_path, monkeypatch, command, name):
    monkeypatch.setattr(experiment, "run_all", lambda *_: pytest.fail("it trained"))
    (tmp_path / name).write_text("mine")
    assert_refused(lambda: nnbake(command, *inputs, "-o", tmp_path), tmp_path, name)


def test_an_edited_card_is_not_replaced(inputs, trained, tmp_path):
    shutil.copytree(trained[0], tmp_path, dirs_exist_ok=True)
    with (tmp_path / "pace.md").open("a") as card:
        card.write("My notes.")
    assert_refused(lambda: nnbake("train", *inputs, "-o", tmp_path), tmp_path, "pace.md")


def test_results_without_a_record_as_0_1_0_left_them_are_replaced(inputs, trained, tmp_path):
    shutil.copy(trained[0] / "pace.keras", tmp_path)  # alone, it could be anybody's model
    assert_refused(lambda: nnbake("train", *inputs, "-o", tmp_path), tmp_path, "pace.keras")
    shutil.copytree(trained[0], tmp_path, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
    assert nnbake("train", *inputs, "-o", tmp_path, "--seed", 7, "--set", "training.epochs=1").exit_code == 0
    assert "Trained with seed 7" in (tmp_path / "pace.md").read_text()


def test_a_stored_model_scores_what_training_said(inputs, trained):
    out, results = trained
    again = results_of("evaluate", *inputs, "--model", out / "pace.tflite")
    assert again["runs"][0]["figures"]["pace"]["int8"] == results["runs"][0]["figures"]["pace"]["int8"]
    other = nnbake("evaluate", *inputs, "--model", out / "pace.tflite", "--set", "data.signals.0.range=8")
    assert (other.exit_code, "not trained with this recipe" in other.output) == (2, True)


def test_a_stored_model_without_names_needs_their_order(inputs, trained, tmp_path):
    words = "evaluate", *inputs, "--model", without_names(trained[0] / "pace.tflite", tmp_path / "net.tflite")
    refused = nnbake(*words)
    assert (refused.exit_code, "--labels FILE" in refused.output) == (2, True)
    (tmp_path / "labels.txt").write_text("slow\nfast\n")
    right, inverted = (
        results_of(*words, "--labels", labels)["summary"]["pace"]["int8"]["balanced_accuracy"]["mean"]
        for labels in (tmp_path / "labels.txt", "sorted")
    )
    assert right > 0.95 and inverted < 0.05


def test_names_in_a_recipe_match_however_their_accents_are_spelt(tmp_path):
    recipe = PACE.changed({"split.test": ["Zoe\u0308"]})
    dataset = recipe.data.load(write_folder(tmp_path, ["ann", "bob", "zo\u00eb"]), recipe.heads)
    assert set(dataset.groups[splits.fixed(dataset, recipe.split).test]) == {"zo\u00eb"}
    with pytest.raises(BadInput, match="listed twice"):
        PACE.changed({"heads.0.classes": ["caf\u00e9", "cafe\u0301"]})


def test_leaving_out_training_subjects(inputs, tmp_path):
    results = results_of("evaluate", *inputs, "--split", "leave-one-out", "--spare-test", "-o", tmp_path)
    assert [split["test"]["names"] for split in results["splits"]] == [["ann"], ["bob"], ["cy"]]
    assert results["runs"][0]["figures"]["pace"]["float"]["samples"] == 222
    assert (tmp_path / "pace.leave-one-out.confusion.png").read_bytes().startswith(b"\x89PNG")


def test_compare_covers_pca_no_pca_and_the_baseline(inputs):
    rows = results_of("compare", *inputs, "--seeds", 1, "--decimate", 5)["rows"]
    expected = [("SVD + Gaussian Bayes", [20, 3]), ("network, PCA", [50, 3]), ("network, no PCA", [20, 3])]
    assert [(row["method"], row["input"]) for row in rows] == expected
    assert rows[0]["balanced_accuracy"]["mean"] > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ('heads.0.classes=["slow","fast","still"]', "has no example of still"),
        ("layers.0.kernel=101", "layers.0 cannot take shape (100, 3)"),
        ("layers.1={type='max_pool'}", "needs a flat vector"),
        ('split.test=["ann","bob","cy","dee"]', "leaves nothing to train on"),
        ("data.window=5000", "as long as the window"),
    ],
)
def test_a_recipe_that_cannot_train_says_why_and_writes_nothing(inputs, tmp_path, change, message):
    done = nnbake("train", *inputs, "-o", tmp_path / "out", "--set", change)
    assert (done.exit_code, message in done.output) == (2, True), done.output
    assert not (tmp_path / "out").exists()


@dataclass
class Arrays(Dataset, Feed):
    inputs: np.ndarray

    def feed(self, training):
        return self

    def batch(self, examples, augment=None):
        return self.inputs[examples]


def arrays(labels, levels):
    """Noise around a level for each example and channel."""
    inputs = np.random.default_rng(0).normal(0, 1, (len(labels), 4, 3)) + np.reshape(levels, (len(labels), 1, -1))
    return Arrays(np.reshape(labels, (len(labels), -1)), np.arange(len(labels)).astype(str), "", inputs.astype("f"))


def linear(**changes):
    small = {"layers": [{"type": "flatten"}], "data.window": 4, "data.hop": 4, "split.test": 0.3}
    return PACE.changed(small | {key.replace("__", "."): value for key, value in changes.items()})


@pytest.mark.parametrize(("balance", "found"), [("none", False), ("oversample", True), ("weights", True)])
def test_balancing_finds_a_rare_class(balance, found):
    labels = (np.arange(1500) % 15 == 0).astype(int)
    recipe, dataset = linear(training__balance=balance, training__epochs=4), arrays(labels, 0.4 * labels)
    outcome = experiment.run(recipe, dataset, splits.fixed(dataset, recipe.split), int8=False)
    recall = figures(labels[outcome.split.test], outcome.scores["float"][0], "ab")["recall"][1]
    assert (recall > 0.5) == found


def test_early_stopping_keeps_the_best_epoch():
    labels = np.random.default_rng(1).integers(2, size=60)  # nothing to learn, so it soon overfits
    recipe = linear(training__epochs=200, training__patience=3, split__validation=0.4)
    dataset = arrays(labels, 0 * labels)
    split = splits.fixed(dataset, recipe.split)
    model, history = fit(recipe, dataset, dataset, split, seed=0)
    assert len(history.loss) == history.kept_epoch + 3 < 200
    scores = np.asarray(model(dataset.batch(split.validation))).reshape(-1, 2)
    loss = -np.log(scores[np.arange(len(scores)), labels[split.validation]]).mean()
    assert loss == pytest.approx(min(history.validation_loss), rel=1e-4)


def test_each_head_learns_from_its_own_labels():
    truth = np.random.default_rng(2).integers(2, size=(400, 3))
    labels = np.where(np.arange(400)[:, None] % 2 == [0, 1], truth[:, :2], UNLABELLED)
    heads = [{"name": "b", "classes": ["no", "yes"]}, {"name": "a", "classes": ["x", "y"], "activation": "sigmoid"}]
    recipe, dataset = linear(heads=heads), arrays(labels, 3 * truth - 1.5)
    outcomes = experiment.run_all(recipe, dataset, [splits.fixed(dataset, recipe.split)], [0])
    results = experiment.results(recipe, dataset, outcomes)
    for head in "ba":
        scored = results["runs"][0]["figures"][head]["int8"]
        assert (scored["samples"], scored["accuracy"] > 0.95) == (60, True)


def test_figures_agree_with_scikit_learn():
    from sklearn import metrics

    rng = np.random.default_rng(3)
    labels, scores = rng.integers(4, size=300), rng.dirichlet(np.ones(4), 300)
    scored, predicted = figures(labels, scores, "abcd"), scores.argmax(axis=1)
    expected = metrics.precision_recall_fscore_support(labels, predicted, average="macro")[:3]
    assert [scored[f"mean_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert scored["roc_auc"] == pytest.approx(metrics.roc_auc_score(labels, scores, multi_class="ovr"))


@pytest.mark.parametrize(("name", "parameters"), [("har_tiny", 61_054), ("har_rnn", 223_204)])
def test_the_recurrent_recipes_have_the_published_sizes(name, parameters):
    assert network.build(load_recipe(name)).count_params() == parameters


def test_an_untrained_model_has_the_trained_ones_shape_and_front_end():
    blank, shipped = (
        read_model(each).graph for each in (export.untrained(load_recipe("har_tiny")), MODELS / "har_tiny.tflite")
    )
    assert [(op.kind, op.outputs[0].shape) for op in blank.ops] == [
        (op.kind, op.outputs[0].shape) for op in shipped.ops
    ]
    assert cost(FrontEnd.of_model(blank.metadata)) == cost(FrontEnd.of_model(shipped.metadata))


def test_the_shipped_cards_state_what_their_models_score(shared):
    for name in ("har_tiny", "har_best"):
        results = results_of("evaluate", name, "--data", shared / "data/wrist", "--model", MODELS / f"{name}.tflite")
        balanced = results["summary"]["activity"]["int8"]["balanced_accuracy"]["mean"]
        assert f"{balanced:.1%} balanced in int8" in (MODELS / f"{name}.md").read_text()


def test_a_model_for_other_classes_is_refused(inputs, trained):
    recipe = PACE.changed({"heads.0.classes": ["fast", "slow"]})
    dataset = recipe.data.load(inputs[2], recipe.heads)
    with pytest.raises(BadInput, match="classes are not the recipe's"):
        experiment.rescore(
            recipe, dataset, splits.fixed(dataset, recipe.split), (trained[0] / "pace.tflite").read_bytes()
        )
