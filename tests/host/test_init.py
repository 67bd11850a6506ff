"""`nnbake init` on folders as people save them."""

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from support.signals import write_csv

pytest.importorskip("tomli_w", reason="needs the train extra")
from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.train.recipe import load_recipe
from nnbake.train.starter import Answers, Question, draft_recipe
from nnbake.train.starter.naming import classes_by_pattern, find_names
from nnbake.train.starter.signals import motion_axes, rate_of

HEADER = "time,ax,ay,az,gx,gy,gz"


def rocking(hz=0.5, samples=300, rate=50, one_g=1.0, one_radian=1.0):
    """Seconds, and the readings of a sensor that rocks about its x axis."""
    times = np.arange(samples) / rate
    angle, still = 0.6 * np.sin(2 * np.pi * hz * times), np.zeros(samples)
    turning = np.gradient(angle, times) * one_radian
    return np.column_stack([times, still, one_g * np.sin(angle), one_g * np.cos(angle), turning, still, still])


def save(folder, values=None, header=HEADER, name="s{who}_{what}_1"):
    for who in (1, 2):
        for what in ("walk", "stairs_up"):
            write_csv(
                folder / f"{name.format(who=who, what=what)}.csv", rocking() if values is None else values, header
            )
    return folder


def init(data, *words):
    output = data.parent / "mine.toml"
    done = CliRunner().invoke(main, ["init", "--data", str(data), "-o", str(output), *words], catch_exceptions=False)
    return done, load_recipe(output) if done.exit_code == 0 else None


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def test_the_usual_folder_needs_no_option(data):
    done, recipe = init(save(data))
    assert recipe.heads[0].classes == ["stairs_up", "walk"]
    assert (recipe.data.names, recipe.data.rate) == ("{subject}_{label}_*", 50)
    assert [(s.channels[0], s.sensor, s.unit, s.normalize) for s in recipe.data.signals] == [
        ("ax", "accelerometer", "g", "none"),
        ("gx", "gyroscope", "rad/s", "none"),
    ]
    assert "4 recordings of 2 subjects" in done.stdout


def test_an_edited_recipe_is_not_replaced(data):
    init(save(data))
    assert init(data)[0].exit_code == 0
    (data.parent / "mine.toml").write_text("# mine")
    done, _ = init(data)
    assert (done.exit_code, (data.parent / "mine.toml").read_text()) == (2, "# mine")


@pytest.mark.parametrize(
    ("paths", "names", "classes"),
    [
        ("s1_walk s2_run", "{subject}_{label}", "run walk"),
        ("s1_walk s1_walk_2 s2_run", "{subject}_{label}*", "run walk"),
        ("P01-Walk-2024-05-01 P02-Run-2024-05-02", "{subject}-{label}-*", "Run Walk"),
        ("walk/user_1/3 run/user_2/4", "{label}/{subject}/*", "run walk"),
        ("set/dws_1/sub_1 set/jog_9/sub_2", "{label}_*/{subject}", "dws jog"),
        ("train/s1/walk1 test/s2/run2", "{subject}/{label}*", "run walk"),
        ("s1_level1 s1_level2", "{subject}_{label}", "level1 level2"),
        ("s1_turn_left s1_turn_right s1_walk", "{subject}_{label}", "turn_left turn_right walk"),
        ("walk/001 run/002", "{label}/*", "run walk"),
    ],
)
def test_names_show_the_class_and_the_subject(paths, names, classes):
    assert find_names(paths.split(), wants_label=True) == (names, classes.split())
    if "level" not in paths and "walk1" not in paths:
        assert classes_by_pattern(paths.split(), names) == classes.split()


@pytest.mark.parametrize(
    ("paths", "offer"),
    [
        ("ann_walk bob_run", "'{subject}_{label}', or --names '{label}_{subject}'"),
        ("walk/ann run/bob", "'{label}/{subject}', or --names '{subject}/{label}'"),
        ("3_walk 4_run", "'{subject}_{label}', or --names '*_{label}'"),
        ("s1_row_left s1_row_right", "'{subject}_{label}_*'"),
        ("s1_walk s2_run subjects", "subjects is not named like s1_walk"),
        ("001 002", "--label-column"),
    ],
)
def test_names_that_read_two_ways_are_asked_about(paths, offer):
    with pytest.raises(Question) as question:
        find_names(paths.split(), wants_label=True)
    assert offer in str(question.value)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(st.lists(st.text("s1aé_-/ .(*{", min_size=1, max_size=8), min_size=1, max_size=4), st.booleans())
def test_any_names_give_a_pattern_or_a_question(paths, wants_label):
    try:
        names, classes = find_names(paths, wants_label)
    except Question:
        return
    assert bool(classes) == wants_label <= ("{label}" in names)


@pytest.mark.parametrize(
    ("heading", "sensor"),
    [
        ("Acceleration {} (m/s^2)", "accelerometer"),
        ("{}-axis (g)", "accelerometer"),
        ("acc_{}_mg", "accelerometer"),
        ("gF{}", "accelerometer"),
        ("{}gyro", "gyroscope"),
        ("rotationRate.{}", "gyroscope"),
        ("mag_{}", None),
    ],
)
def test_axes_are_found_however_they_are_spelt(heading, sensor):
    axes = [heading.format(axis) for axis in "XYZ"]
    assert motion_axes(["flex", *reversed(axes)]) == [(sensor, axes)]


@pytest.mark.parametrize(
    ("step", "heading", "rate"),
    [(0.02, "t", 50), (20.01, "timestamp", 50), (1e7, "time", 100), (1, "time_ms", 1000), (0.08, "Time (s)", 12.5)],
)
def test_the_clock_gives_the_rate(step, heading, rate):
    assert rate_of(step, [heading], "a.csv") == rate


def test_a_cell_that_is_no_number_is_named(data):
    with (save(data) / "s2_walk_1.csv").open("a") as file:
        file.write("6,oops,0,1,0,0,0\n")
    assert "s2_walk_1.csv, line 302, column 2 (ax)" in init(data)[0].stderr


def test_a_missing_clock_is_asked_about(data):
    done, _ = init(save(data, rocking()[:, 1:], HEADER.removeprefix("time,")))
    assert (done.exit_code, "--rate 50" in done.stderr) == (2, True)
    assert not (data.parent / "mine.toml").exists()
    assert init(data, "--rate", "100")[1].data.rate == 100


@pytest.mark.parametrize(
    ("one_g", "one_radian", "units"),
    [(9.81, 57.3, ["m/s2", "deg/s"]), (1000, 57300, ["mg", "mdps"]), (16384, 940, [None, None])],
)
def test_gravity_shows_the_units(data, one_g, one_radian, units):
    done, recipe = init(save(data, rocking(one_g=one_g, one_radian=one_radian)))
    assert [signal.unit for signal in recipe.data.signals] == units
    assert ("--unit" in done.stdout) == (None in units)


@pytest.mark.parametrize("samples", [16, 24, 40, 50, 70, 130, 200])
def test_short_recordings_get_a_window_and_layers_that_fit(data, samples):
    _, recipe = init(save(data, rocking(samples=samples)))
    rows, stride = recipe.data.length, 1
    for layer in recipe.layers[:4]:
        rows, stride = (rows - layer.kernel) // layer.stride + 1, stride * layer.stride
    assert samples / 2 < recipe.data.window <= samples
    assert rows > 0
    assert recipe.data.hop // recipe.data.decimate % stride == 0


def test_the_window_fits_between_pauses(data):
    values = rocking()
    values[:, 0] += 5 * (np.arange(len(values)) // 50)
    _, recipe = init(save(data, values))
    assert 25 < recipe.data.window <= 50


def test_one_file_with_columns_for_the_class_and_the_subject(data):
    rows = ["User;Activity;weight;" + HEADER.replace(",", ";")]
    for who in ("Ann", "Bo"):
        for what in ('say ""hi""', "rest", "junk"):
            rows += [f'{who};"{what}";70;' + ";".join(f"{value:.4f}" for value in row) for row in rocking()]
    data.mkdir()
    (data / "all.csv").write_text("\r\n".join(rows).replace(".", ","), encoding="utf-8-sig")
    done, recipe = init(data, "--ignore", "junk")
    assert recipe.heads[0].classes == ["rest", 'say "hi"']
    assert (recipe.data.label_column, recipe.data.subject_column) == ("Activity", "User")
    assert "not used: weight" in done.stdout


def test_other_signals_and_a_number_to_predict(data):
    times = np.arange(300) / 100
    values = np.column_stack([times, 1000 + np.sin(times), np.sin(9 * times), 60 + times])
    _, recipe = init(save(data, values, "t,pressure,emg,Pulse (bpm)"), "--predict", "Pulse (bpm)")
    assert [(s.channels, s.normalize) for s in recipe.data.signals] == [(["pressure"], "center"), (["emg"], "none")]
    assert [(head.name, head.column, head.regresses) for head in recipe.heads] == [("Pulse_bpm", "Pulse (bpm)", True)]


def pictures(folder, names, size=(160, 120)):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", size).save(folder / name)
    return folder


def test_class_folders_within_a_split_of_the_users_own(data):
    names = [f"pets/{part}/{pet}/{n}.JPG" for part in ("train", "test") for pet in ("Cat", "dog") for n in (1, 2)]
    _, recipe = init(pictures(data, names))
    assert (recipe.heads[0].classes, recipe.split.test) == (["Cat", "dog"], ["pets/test"])
    assert recipe.data.input_shape() == (48, 64, 1)


def test_two_levels_of_folders_are_asked_about(data):
    pictures(data, [f"{room}/{state}/1.png" for room in ("hall", "yard") for state in ("empty", "full")])
    assert "--classes hall,yard, or --classes empty,full" in init(data)[0].stderr
    assert "in 2 groups" in init(data, "--classes", "empty,full")[0].stdout


def test_labels_csv_gives_heads_and_numbers(data):
    pictures(data, [f"{n}.png" for n in range(6)], size=(20, 20))
    rows = [f"{n}.png;{('open', 'shut')[n % 2]};{n},5" for n in range(6)]
    (data / "labels.csv").write_text("\n".join(["file;door;level", *rows]))
    assert [(head.name, head.classes) for head in init(data)[1].heads] == [("door", ["open", "shut"])]
    assert draft_recipe(data, Answers(predict=("level",))).facts["Answers"] == "level from 0.5 to 5.5"


def test_folders_that_hold_no_answer_are_refused(data):
    data.mkdir()
    with pytest.raises(BadInput, match="no recordings"):
        draft_recipe(data, Answers())
    with pytest.raises(BadInput, match="a folder for each class"):
        draft_recipe(pictures(data, ["a.png"]), Answers())
    with pytest.raises(BadInput, match="--rate does not apply"):
        draft_recipe(data, Answers(rate=50))
    with pytest.raises(Question, match="--kind"):
        draft_recipe(save(data), Answers())
    with pytest.raises(BadInput, match="once each"):
        draft_recipe(data, Answers(kind="recordings", names="{subject}{subject}{label}"))
