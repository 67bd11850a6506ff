"""Recipe files, and the splits and windows that they ask for. Nothing here needs TensorFlow."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnbake.common.errors import BadInput
from support.signals import RECIPE, motion, write_csv, write_folder

pytest.importorskip("tomli_w", reason="needs the train extra")
from nnbake.train import splits
from nnbake.train.recipe import SplitTable, load_recipe, shipped_recipes
from support.recipes import recipe_from


def parsed(text=RECIPE):
    return recipe_from(text)


@pytest.mark.parametrize("name", shipped_recipes())
def test_shipped_recipes_survive_being_written_again(name):
    recipe = load_recipe(name)
    assert recipe_from(recipe.to_toml(), name) == recipe


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "format: Input should be 1"),
        ("epochs", "epohcs", "training.epohcs: unknown key"),
        ("filters = 6", "filters = 0", "layers.0.conv.filters: Input should be greater than 0"),
        ('"conv"', '"convolution"', "layers.0: .*'dense'"),
        ('"recordings"', '"sounds"', "data: kind must be one of: recordings, images"),
        ("window = 100", "", "data.window: missing"),
        ("hop = 25", "hop = 101", "hop cannot exceed window"),
        ('unit = "g"', "", "data.signals.0: an accelerometer needs three channels and a unit"),
        ('"fast"', '"Slow"', "heads.0.classes: a class is listed twice"),
        ("epochs = 12", "patience = 3", "patience needs split.validation"),
        ("[split]", '[search]\nx = { keys = ["layers.7.units"], low = 1, high = 2 }\n[split]', "names layers.7.units"),
        ("[split]", '[search]\nx = { keys = ["data.hop"], low = 3 }\n[split]', "either choices, or low and high"),
        ("[split]", "[split", "is not TOML.*line"),
    ],
)
def test_a_mistake_is_named(old, new, message):
    with pytest.raises(BadInput, match=f"pace.toml.*{message}"):
        parsed(RECIPE.replace(old, new))


@settings(max_examples=200)
@given(
    st.integers(0, len(RECIPE)), st.integers(0, 12), st.sampled_from(["", "0", "-1", "[]", "{}", '""', "nan", "true"])
)
def test_a_damaged_recipe_is_read_or_refused(place, cut, inserted):
    try:
        assert min(parsed(RECIPE[:place] + inserted + RECIPE[place + cut :]).data.input_shape()) > 0
    except BadInput as error:
        assert "pace.toml" in str(error)


def test_changes_are_checked_and_leave_the_original():
    recipe = parsed()
    changed = recipe.changed({"layers.0.filters": 9, "data.augment.rotate": 30, "training.balance": "weights"})
    assert (changed.layers[0].filters, changed.data.augment.rotate, recipe.layers[0].filters) == (9, 30, 6)
    for key in ("layers.5.units", "layers.x", "training.epochs.deeper", "training.nothing"):
        with pytest.raises(BadInput, match="recipe pace"):
            recipe.changed({key: 1})


def grouped(sizes):
    groups = np.repeat([f"g{number}" for number in range(len(sizes))], sizes)
    return SimpleNamespace(groups=groups, labels=np.arange(len(groups))[:, None] % 3)


@given(st.lists(st.integers(1, 40), min_size=6, max_size=30), st.sampled_from([None, 2, 5]))
def test_folds_test_everything_once_and_never_part_a_group(sizes, count):
    dataset = grouped(sizes)
    try:
        folds = splits.folds(dataset, SplitTable(validation=0.3), count)
    except BadInput as error:  # one group outweighs all the others
        assert "only one is left" in str(error)
        return
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(sum(sizes)))
    for fold in folds:
        parts = [set(dataset.groups[part]) for part in (fold.train, fold.validation, fold.test)]
        assert all(parts) and sum(map(len, parts)) == len(sizes)


def test_shares_are_met_in_every_class():
    dataset = grouped([1] * 3000)
    split = splits.fixed(dataset, SplitTable(test=0.2, validation=0.3))
    for part, size in ((split.test, 200), (split.validation, 240), (split.train, 560)):
        np.testing.assert_allclose(np.bincount(dataset.labels[part, 0]), size, atol=1)


def test_sparing_keeps_the_test_groups_out_of_every_fold():
    dataset = grouped([5] * 5)
    folds = splits.folds(dataset, SplitTable(test=["G0", "g3"]), None, spare_test=True)
    assert [fold.name for fold in folds] == ["without g1", "without g2", "without g4"]
    assert not any({"g0", "g3"} & set(dataset.groups[[*fold.train, *fold.test]]) for fold in folds)
    with pytest.raises(BadInput, match="names g9, but the data's groups are: g0, g1"):
        splits.fixed(dataset, SplitTable(test=["g9"]))


def test_the_front_end_learns_nothing_from_test_subjects(tmp_path):
    recipe = parsed().changed({"data.components": 10})

    def front_end():
        dataset = recipe.data.load(tmp_path, recipe.heads)
        return dataset.feed(splits.fixed(dataset, recipe.split).train).metadata()

    write_folder(tmp_path)
    before = front_end()
    write_csv(tmp_path / "dee_fast.csv", motion(7, seconds=30) * 2)
    assert front_end() == before
    write_csv(tmp_path / "ann_fast.csv", motion(7))
    assert front_end() != before


def test_augmented_windows_turn_rigidly_and_stay_in_their_recording(tmp_path):
    """Each recording is still, with a strength of its own, which a turn keeps and a neighbour's samples would not."""
    for name, strength in (("ann_slow", 0.5), ("ann_fast", 2.0), ("bob_slow", 1.0)):
        write_csv(tmp_path / f"{name}.csv", np.tile([0, 0, strength], (150, 1)))
    recipe = parsed().changed({"data.signals.0.normalize": "none", "data.augment": {"rotate": 180, "stretch": 2}})
    dataset = recipe.data.load(tmp_path, recipe.heads)
    examples = np.tile(np.arange(len(dataset.labels)), 20)
    feed = dataset.feed(examples)
    plain, varied = feed.batch(examples), feed.batch(examples, np.random.default_rng(0))
    np.testing.assert_allclose(np.linalg.norm(varied, axis=2), np.linalg.norm(plain, axis=2), atol=0.06)
    assert abs(np.mean(varied[:, :, 2] / plain[:, :, 2])) < 0.15  # every direction is as likely


def test_a_recipe_saved_in_a_windows_code_page_is_refused(tmp_path):
    (tmp_path / "pace.toml").write_text(RECIPE.replace("slow", "marché"), encoding="cp1252")
    with pytest.raises(BadInput, match="not UTF-8"):
        load_recipe(tmp_path / "pace.toml")
