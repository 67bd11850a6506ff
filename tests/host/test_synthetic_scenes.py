"""The built-in scenes, the files that they are written to, and the shipped networks on them."""

from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.apps.cage import scenes
from nnbake.apps.cage.cascade import SHIPPED, load_cascade
from nnbake.cli import main
from nnbake.common import paths
from nnbake.data.images import read_images

UNSEEN = 7  # the shipped networks learnt from seed 0


def test_a_frame_depends_only_on_its_seed_and_place():
    frame = scenes.shots(3)[9].render()
    scenes.shots(1)[0].render()
    assert (frame.shape, frame.dtype) == ((480, 640), np.uint8)
    assert np.array_equal(scenes.shots(5)[9].render(), frame)
    assert not np.array_equal(scenes.shots(3, seed=1)[9].render(), frame)


def test_only_a_cage_has_a_bottle_and_food():
    answers = {tuple(shot.answers.values()) for shot in scenes.shots(50)}
    assert len(answers) == 1 + 2 * 3
    assert {each for each in answers if each[0] == "cage-off"} == {("cage-off", "", "")}


def test_brightness_alone_does_not_tell_whether_there_is_a_cage():
    shots = scenes.shots(25)
    means = {
        answer: [replace(shot, answers=shot.answers | state).render().mean() for shot in shots[::4]]
        for answer, state in (("off", {"cage": "cage-off"}), ("on", {"cage": "cage-on", "food": "food-low"}))
    }
    assert min(means["on"]) < np.median(means["off"])
    assert max(means["off"]) > np.median(means["on"])


def test_written_scenes_read_back_as_the_built_in_data(tmp_path):
    arguments = ["scenes", "-o", str(tmp_path), "--count", "2", "--seed", "3"]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    built_in = scenes.render_images((64, 64, 1), "cage", scenes.QUESTIONS, scenes=2, seed=3)
    read = read_images(tmp_path, (64, 64, 1), region="cage")
    assert np.array_equal(read.pixels, built_in.pixels)
    assert (read.crop, read.catalogue.columns) == (built_in.crop, built_in.catalogue.columns)
    assert read.catalogue.groups == built_in.catalogue.groups

    again = CliRunner().invoke(main, arguments)
    assert (again.exit_code, "is in use" in again.output) == (2, True)


def test_the_shipped_networks_reach_99_percent_on_new_scenes():
    cascade, right = load_cascade(), {question: [] for question in scenes.QUESTIONS}
    for shot in scenes.shots(300, UNSEEN):
        frame = shot.render()
        for stage in cascade.stages:
            (question,) = stage.questions
            if truth := shot.answers[question.name]:
                right[question.name].append(question.classes[np.argmax(list(stage.scores(frame)))] == truth)
    assert min(map(np.mean, right.values())) >= 0.99


@pytest.mark.parametrize("name", SHIPPED)
def test_each_card_says_synthetic_and_how_to_retrain(name):
    card = " ".join((paths.MODELS / f"{name}.md").read_text().split())
    assert "seen only synthetic scenes" in card
    assert f"nnbake train {name} --data" in card
