"""The image recipes: their sizes, their data, and training on it."""

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

pytest.importorskip("tensorflow", reason="needs the train extra")

from nnbake.apps.cage import scenes
from nnbake.apps.cage.cascade import load_cascade
from nnbake.apps.cage.host.run import run_cage
from nnbake.boards import load_board
from nnbake.cli import main
from nnbake.common import paths
from nnbake.common.errors import BadInput
from nnbake.data.samples import read_for_model
from nnbake.tflite import read_model
from nnbake.train import commands, splits
from nnbake.train.images import Augment
from nnbake.train.network import build
from nnbake.train.recipe import load_recipe


def load(recipe, source=None):
    return recipe.data.load(source, recipe.heads)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("ucagenet", 4131), ("ubottlenet", 2083), ("ufoodnet", 26292), ("ufoodnet_5x5", 16196), ("ufoodnet_7x7", 8732)],
)
def test_the_recipes_have_the_theses_parameter_counts(name, parameters):
    assert build(load_recipe(name)).count_params() == parameters


def test_the_parking_recipe_has_ubottlenets_layers():
    def structure(name):
        recipe = load_recipe(name)
        return recipe.data.input_shape(), [layer.model_dump(exclude={"edge_start", "rate"}) for layer in recipe.layers]

    assert structure("cnrpark") == structure("ubottlenet")


@pytest.mark.parametrize("name", ["ufoodnet", "ufoodnet_7x7"])
def test_an_edge_start_is_blind_to_even_light(name):
    kernel = build(load_recipe(name)).get_weights()[0]
    assert (kernel.sum(), np.linalg.norm(kernel)) == pytest.approx((0, 1), abs=1e-6)


def test_the_yardstick_is_mobilenet_v2():
    assert build(load_recipe("mobilenet_v2")).count_params() == pytest.approx(2.26e6, rel=0.002)


def test_scenes_are_held_out_whole():
    recipe = load_recipe("ucagenet").changed({"data.synthetic.scenes": 50})
    dataset = load(recipe)
    split = splits.fixed(dataset, recipe.split)
    parts = [set(dataset.groups[part]) for part in (split.train, split.validation, split.test)]
    assert list(map(len, parts)) == [28, 12, 10]
    assert len(set.union(*parts)) == 50


def test_class_folders_of_three_questions_feed_the_shared_network(tmp_path):
    recipe = load_recipe("cage_shared")
    classes = [name for head in recipe.heads for name in head.classes]
    for shade, name in enumerate(["", *classes]):
        (tmp_path / name).mkdir(exist_ok=True)
        Image.new("L", (8, 8), shade).save(tmp_path / name / "1.png")
    dataset = load(recipe, tmp_path)
    by_shade = dataset.labels[np.argsort(dataset.images.pixels[:, 0, 0, 0])].tolist()
    assert by_shade == [[0, -1, -1], [1, -1, -1], [-1, 0, -1], [-1, 1, -1], [-1, -1, 0], [-1, -1, 1], [-1, -1, 2]]
    assert "no groups" in dataset.summary
    assert "1 more have no label" in dataset.summary

    (tmp_path / "food-low/1.png").unlink()
    with pytest.raises(BadInput, match="no picture is labelled food-low"):
        load(recipe, tmp_path)


def test_augmenting_moves_pixels_and_keeps_their_range():
    batch = np.random.default_rng(0).random((200, 4, 4, 1), np.float32)
    batch[:] = batch[0]
    turned = Augment(mirror=True, turn=True).apply(batch.copy(), np.random.default_rng(0))
    assert len(np.unique(turned, axis=0)) == 8
    shifted = Augment(shift=1).apply(batch.copy(), np.random.default_rng(0))
    assert len(np.unique(shifted, axis=0)) == 9
    lit = Augment(light=1).apply(batch.copy(), np.random.default_rng(0))
    assert (lit.min() >= 0, lit.max(), lit.dtype) == (True, 1, np.float32)


def test_the_export_reads_back_as_the_test_pictures(tmp_path):
    arguments = ["export", "ucagenet", "--set", "data.synthetic.scenes=10", "-o", str(tmp_path / "out")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    recipe = load_recipe("ucagenet").changed({"data.synthetic.scenes": 10})
    dataset = load(recipe)
    test = splits.fixed(dataset, recipe.split).test
    x, y = (np.load(tmp_path / f"out/{name}_test.npy") for name in "xy")
    assert np.array_equal(x, dataset.images.pixels[test])
    assert np.array_equal(y, dataset.labels[test, 0])

    samples = read_for_model(tmp_path / "out/samples.csv", read_model(paths.MODELS / "ucagenet.tflite").graph)
    rows = zip(map(np.ndarray.tobytes, samples.inputs[0]), samples.labels, strict=True)
    assert set(rows) == set(zip(map(np.ndarray.tobytes, x), y, strict=True))


def test_from_frames_on_disk_to_one_network_on_a_board(tmp_path):
    assert CliRunner().invoke(main, ["scenes", "-o", str(tmp_path / "frames"), "--count", "40"]).exit_code == 0
    recipe = load_recipe("cage_shared").changed({"training.epochs": 10, "training.batch": 8})
    results = commands.train(recipe, tmp_path / "frames", tmp_path)
    assert results["summary"]["cage"]["int8"]["accuracy"]["mean"] >= 0.9

    model = tmp_path / "cage_shared.tflite"
    assert load_cascade([model]).stages[0].crop == scenes.REGIONS["overview"]
    verdicts = run_cage(load_board("nucleo_h743"), [model], capture=2).verdicts
    assert all(verdict.exact for verdict in verdicts)
    assert [list(verdict.answers) for verdict in verdicts] == [["cage"], ["cage", "bottle", "food"]]


def test_a_model_is_scored_on_its_own_region_when_the_frames_name_none(tmp_path):
    assert CliRunner().invoke(main, ["scenes", "-o", str(tmp_path), "--count", "8"]).exit_code == 0
    recipe, model = (
        load_recipe("ufoodnet").changed({"split.test": 0.5}),
        (paths.MODELS / "ufoodnet.tflite").read_bytes(),
    )
    with_regions = commands.evaluate(recipe, tmp_path, model=model)
    assert with_regions["summary"]["food"]["int8"]["accuracy"]["mean"] >= 0.9

    (tmp_path / "regions.toml").unlink()
    assert commands.evaluate(recipe, tmp_path, model=model) == with_regions


def test_real_photos_are_grouped_by_parking_slot(shared):
    dataset = load(load_recipe("cnrpark"), shared / "data/cnrpark")
    assert np.bincount(dataset.labels[:, 0]).tolist() == [1295 + 836, 1816 + 2397]
    assert len(set(dataset.groups)) == 51 + 53
