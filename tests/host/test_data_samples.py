"""Every kind of data file gives a model the same inputs, and what the values mean is never guessed."""

import random
import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from nnbake.common.errors import BadInput
from nnbake.data.column_order import in_model_order
from nnbake.data.samples import Samples, read_for_model, read_samples, save_run
from nnbake.data.scores import Confusion, predictions, score
from nnbake.data.table import parse_table
from nnbake.data.values import to_stored
from nnbake.ir import Graph, Op, Quantization, Tensor

STORED = np.random.default_rng(0).integers(-100, 100, (6, 1, 2, 3)).astype(np.int8)
REAL = (STORED[:, 0].astype(np.float32) - 3) / 8
FLAT = REAL.reshape(6, -1)
LABELS = np.array([0, 2, 1, 1, 0, 2])
SCORES = Tensor("y", (1, 3), "int8")
TWO = Tensor("y", (1, 2), "int8")
NAMES = np.array(["c2", "c9", "c10"])[LABELS]


def model(dtype="int8", scale=1 / 8, zero_point=3, shape=(1, 2, 3), classes=None):
    metadata = {"nnbake.labels": f'{{"head": {classes}}}'.encode()} if classes else {}
    return Graph([], [Tensor("x", shape, dtype, Quantization.of(scale, zero_point))], [SCORES], metadata)


def write_csv(path, *columns, above=""):
    rows = np.column_stack([np.asarray(column).astype(str) for column in columns])
    path.write_text(above + "\n".join(map(",".join, rows)))


WRITERS = {
    "keras.npz": lambda path: np.savez(path, x_test=REAL, y_test=np.eye(3)[LABELS], x_train=REAL[:2]),
    "unnamed.npz": lambda path: np.savez_compressed(path, FLAT, LABELS[:, None]),
    "names.npz": lambda path: np.savez(path, X=REAL[..., None], Labels=NAMES),
    "stored.npz": lambda path: np.savez(path, x=STORED, y=LABELS),
    "saved.npz": lambda path: save_run(path, [STORED], [STORED], LABELS),
    "plain.CSV": lambda path: write_csv(path, FLAT, LABELS.astype(float)),
    "names.csv": lambda path: write_csv(path, FLAT, NAMES),
    "label first.csv": lambda path: write_csv(path, LABELS, FLAT, above="Label,a,b,c,d,e,f\n"),
    "number first.csv": lambda path: write_csv(path, LABELS, FLAT),
    "name first.csv": lambda path: write_csv(path, NAMES, FLAT),
    "other heading.csv": lambda path: write_csv(path, LABELS, FLAT, above="gesture,a,b,c,d,e,f\n"),
    "told.csv": lambda path: write_csv(path, LABELS, STORED.reshape(6, -1), above="# dtype=int8 label=first\n"),
    "pandas.csv": lambda path: write_csv(path, range(6), FLAT, LABELS, above=",0,1,2,3,4,5,label\n"),
    "sample first.csv": lambda path: write_csv(path, [7, 3, 9, 4, 8, 5], FLAT, LABELS, above="Sample,a,b,c,d,e,f,g\n"),
    "tagged.csv": lambda path: write_csv(path, STORED.reshape(6, -1), LABELS, above="# dtype=int8\n"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_gives_the_same_samples(tmp_path, name):
    WRITERS[name](tmp_path / name)
    samples = read_for_model(tmp_path / name, model(classes='["c2", "c9", "c10"]'))
    assert (samples.inputs[0].dtype, samples.inputs[0].tolist()) == (np.int8, STORED.tolist())
    assert samples.labels.tolist() == LABELS.tolist()


def test_a_single_sample_needs_no_batch_axis(tmp_path):
    np.save(tmp_path / "x.npy", REAL[0])
    samples = read_for_model(tmp_path / "x.npy", model())
    assert (samples.inputs[0].tolist(), samples.labels) == (STORED[:1].tolist(), None)


def test_several_inputs_follow_each_other_in_a_row(tmp_path):
    graph = Graph([], model(shape=(1, 4)).inputs + model(shape=(1, 2)).inputs, [SCORES])
    write_csv(tmp_path / "x.csv", FLAT)
    np.savez(tmp_path / "x.npz", input_1=FLAT[:, 4:], input_0=FLAT[:, :4])
    for name in ("x.csv", "x.npz"):
        inputs = read_for_model(tmp_path / name, graph).inputs
        assert np.concatenate(inputs, axis=2).ravel().tolist() == STORED.ravel().tolist()


def with_channels():
    graph = model()
    graph.metadata["nnbake.frontend"] = b'{"layout": {"signals": [{"channels": ["ax", "ay"]}, {"channels": ["ch1"]}]}}'
    return graph


def with_input_names():
    inputs = [replace(model(shape=(1, size)).inputs[0], name=name) for name, size in (("wave", 5), ("age", 1))]
    return Graph([], inputs, [SCORES])


@pytest.mark.parametrize(
    ("graph", "header", "order"),
    [
        (with_channels(), "AY0,ax0,ch1_0,AY1,ax1,ch1_1", [1, 0, 2, 4, 3, 5]),
        (with_channels(), "ch1[1],ch1[2],ax[1],ax[2],ay[1],ay[2]", [2, 5, 0, 3, 1, 4]),
        (with_input_names(), "Age,wave_0,wave_1,wave_2,wave_3,wave_4", [5, 0, 1, 2, 3, 4]),
        (with_channels(), "ax0,ax1,ax2,ax3,ax4,ax5", range(6)),
        (model(), "a1,a2,a3,b1,b2,b3", range(6)),
        (model(), "t-5,t-4,t-3,t-2,t-1,t", range(6)),
        (model(), "v14,v4,v12,pm10,pm25,pm1", range(6)),
    ],
)
def test_headings_are_matched_with_the_models_names(tmp_path, graph, header, order):
    write_csv(tmp_path / "x.csv", FLAT[:, order], above=f"{header}\n")
    inputs = read_for_model(tmp_path / "x.csv", graph).inputs
    assert np.hstack([each.reshape(6, -1) for each in inputs]).tolist() == STORED.reshape(6, -1).tolist()


@pytest.mark.parametrize(
    ("graph", "header", "message"),
    [
        (model(), "x0,x2,x1,x3,x4,x5", "x2 comes before x1"),
        (model(), "a0,a1,b0,b1,c0,c1", "one channel after another"),
        (with_channels(), "ay0,ax0,other0,ay1,ax1,other1", "ay0 stands where the model takes ax"),
    ],
)
def test_headings_that_leave_the_order_open_are_asked_about(tmp_path, graph, header, message):
    write_csv(tmp_path / "x.csv", FLAT, above=f"{header}\n")
    with pytest.raises(BadInput, match=f"{message}.*# order=file"):
        read_for_model(tmp_path / "x.csv", graph)
    write_csv(tmp_path / "x.csv", FLAT, above=f"# order=file\n{header}\n")
    assert read_for_model(tmp_path / "x.csv", graph).inputs[0].tolist() == STORED.tolist()


@given(st.lists(st.from_regex(r"(a[xy]|ch1|)[-_ \[]?\d{0,2}", fullmatch=True), min_size=6, max_size=6))
def test_any_headings_give_each_column_once_or_a_question(headings):
    table = replace(parse_table(b"1,2,3,4,5,6", "x.csv"), header=tuple(headings))
    with suppress(BadInput):
        assert sorted(in_model_order(table, list(range(6)), (2, 3), ["ax", "ay", "ch1"] * 2)) == list(range(6))


def test_whole_numbers_that_could_be_either_need_to_be_declared(tmp_path):
    path = tmp_path / "x.csv"
    path.write_text("1,5,3,4,-5,6\n")
    with pytest.raises(BadInput, match="--values real"):
        read_for_model(path, model())
    assert read_for_model(path, model(), "quantized").inputs[0].ravel().tolist() == [1, 5, 3, 4, -5, 6]
    assert read_for_model(path, model(), "real").inputs[0].ravel().tolist() == [11, 43, 27, 35, -37, 51]
    path.write_text("100,500,300,400,-500,600\n")
    assert read_for_model(path, model(scale=100, zero_point=0)).inputs[0].ravel().tolist() == [1, 5, 3, 4, -5, 6]


@pytest.mark.parametrize(
    ("array", "values", "message"),
    [
        (REAL.transpose(0, 2, 1), "auto", r"shape \(6, 3, 2\)"),
        (REAL[:0], "auto", "empty"),
        (np.where(np.arange(6)[:, None] == 4, np.nan, FLAT), "auto", "first in sample 4"),
        (STORED.astype(np.float32), "auto", "outside the model's input range"),
        (STORED.astype(np.uint8), "auto", "--values pixels"),
        (REAL, "quantized", "cannot be quantized"),
        (REAL, "pixels", "not pixels"),
        (np.array([{"a": 1}]), "auto", "never loaded"),
        (NAMES, "auto", "not numbers"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, array, values, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(BadInput, match=message):
        read_for_model(tmp_path / "x.npy", model(), values)


@pytest.mark.parametrize(
    ("columns", "message"),
    [((FLAT[:, 1:],), "5 values a row"), ((FLAT[:, 0], FLAT), "does not hold class labels"), ((FLAT, NAMES), "c9")],
)
def test_rows_that_do_not_fit_the_model_are_refused(tmp_path, columns, message):
    write_csv(tmp_path / "x.csv", *columns)
    with pytest.raises(BadInput, match=message):
        read_for_model(tmp_path / "x.csv", model(classes='["c2", "c10"]'))


def test_names_follow_the_order_of_the_models_own_classes(tmp_path):
    write_csv(tmp_path / "x.csv", FLAT, NAMES)
    samples = read_for_model(tmp_path / "x.csv", model(classes='["C10", "C9", "C2"]'))
    assert samples.labels.tolist() == (2 - LABELS).tolist()


def test_pictures_are_scaled_as_the_models_input_shows(tmp_path):
    pixels = np.array([[0, 51, 255], [128, 1, 204]], np.uint8)
    for name in ("full", "empty"):
        (tmp_path / "set" / name).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "set" / name / "a.png")
    archive = tmp_path / shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set")
    samples = read_for_model(archive, model(scale=2 / 255, zero_point=-1, classes='["empty", "full"]'))
    assert (samples.classes, samples.labels.tolist()) == (("empty", "full"), [0, 1])
    assert np.array_equal(samples.inputs[0][0, 0], pixels.astype(int) - 128)

    real, (inner,) = Tensor("x", (1, 2, 3), "float32"), model(scale=0.9 / 255, zero_point=-128).inputs
    floats = read_for_model(archive, Graph([Op("QUANTIZE", [real], [inner])], [real], [TWO]), labels="sorted").inputs[0]
    assert floats[0, 0] == pytest.approx(pixels / 255)
    with pytest.raises(BadInput, match="how it scales pixels"):
        read_for_model(archive, model(scale=0.0186, zero_point=-14, classes='["empty", "full"]'))


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "packed.npz"])
def test_damaged_arrays_are_read_or_refused(tmp_path, name):
    path, rng = tmp_path / name, random.Random(0)
    {"x.npy": np.save, "x.npz": np.savez, "packed.npz": np.savez_compressed}[name](path, REAL)
    whole = path.read_bytes()
    for _ in range(300):
        damaged = bytearray(whole[: rng.choice([len(whole), rng.randrange(1, len(whole))])])
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        path.write_bytes(damaged)
        with suppress(BadInput):
            assert read_for_model(path, model()).inputs[0].shape[1:] == (1, 2, 3)


def test_rounding_is_away_from_zero_and_saturates():
    stored = to_stored(np.array([0.25, -0.25, 0.74, 1e9, -1e9]), model(scale=0.5, zero_point=1).inputs[0])
    assert stored.tolist() == [2, 0, 2, 127, -128]


def test_confusion_figures():
    confusion = Confusion.of(np.array([0, 0, 0, 0, 1, 1, -1]), np.array([0, 0, 0, 1, 1, 2, 2]), "abc")
    assert confusion.matrix.tolist() == [[3, 1, 0], [0, 1, 1], [0, 0, 0]]
    assert (confusion.accuracy, confusion.balanced_accuracy) == pytest.approx((4 / 6, 0.625))
    assert confusion.precision.tolist() == [1, 0.5, 0]
    assert confusion.f1 == pytest.approx([6 / 7, 0.5, 0])


def test_a_lone_score_is_a_probability_or_a_logit():
    assert predictions(np.array([[0.2], [0.7]])).tolist() == [0, 1]
    assert predictions(np.array([[0.2], [-3.0]])).tolist() == [1, 0]


def test_labels_must_be_the_models_classes():
    assert score(Samples([REAL], LABELS), np.eye(3)[LABELS]).accuracy == 1
    with pytest.raises(BadInput, match="from 1 to 3"):
        score(Samples([REAL], LABELS + 1), np.eye(3)[LABELS])
    with pytest.raises(BadInput, match="order is unknown"):
        score(Samples([REAL], LABELS % 2, ("a", "b")), np.eye(3)[LABELS])


def test_pixels_with_a_blank_corner_are_not_shifted_by_a_label_in_the_first_column(tmp_path):
    pixels = np.random.default_rng(1).integers(0, 256, (6, 6)) * [0, 1, 1, 1, 1, 0]  # as MNIST's
    graph, path = model("uint8", 1 / 255, 0), tmp_path / "digits.csv"
    for columns in ((LABELS, pixels), (pixels, LABELS), (LABELS * 0, pixels + (LABELS[:, None] * [0, 0, 0, 0, 0, 1]))):
        write_csv(path, *columns)
        with pytest.raises(BadInput, match="either the first or the last column"):
            read_for_model(path, graph, "pixels")
    for columns, above in (
        ((LABELS, pixels), "# label=first\n"),
        ((pixels, LABELS), "# label=last\n"),
        ((pixels, LABELS), "p1,p2,p3,p4,p5,p6,digit\n"),
    ):
        write_csv(path, *columns, above=above)
        samples = read_for_model(path, graph, "pixels")
        assert (samples.inputs[0].reshape(6, 6) == pixels).all() and (samples.labels == LABELS).all()


def test_a_regressions_target_does_not_make_labels_of_the_first_values(tmp_path):
    write_csv(tmp_path / "targets.csv", LABELS % 2, FLAT)
    with pytest.raises(BadInput, match="either the first or the last column"):
        read_for_model(tmp_path / "targets.csv", replace(model(), outputs=[Tensor("y", (1, 1), "int8")]))


def test_labels_that_are_all_zero_come_first_if_the_last_column_cannot_be_labels(tmp_path):
    write_csv(tmp_path / "x.csv", LABELS * 0, FLAT)
    samples = read_for_model(tmp_path / "x.csv", model())
    assert (samples.inputs[0].tolist(), samples.labels.tolist()) == (STORED.tolist(), [0] * 6)


def test_a_column_of_sample_numbers_is_no_value(tmp_path):
    values = np.column_stack([FLAT[:, :5], LABELS])
    write_csv(tmp_path / "x.csv", np.arange(6) + 7, values, above="sample,a,b,c,d,e,f\n")
    samples = read_for_model(tmp_path / "x.csv", model())
    assert (samples.inputs[0].reshape(6, 6).tolist(), samples.labels) == ((values * 8 + 3).tolist(), None)


@pytest.mark.parametrize(
    ("first", "above"),
    [([7, 3, 9, 4, 8, 5], "Probe,a,b,c,d,e,f\n"), (np.arange(6) / 50, ""), (FLAT[:, 0], "gain,f1,f2,f3,f4,f5,f6\n")],
)
def test_a_first_column_that_may_only_name_the_rows_is_asked_about(tmp_path, first, above):
    write_csv(tmp_path / "x.csv", first, FLAT[:, :5], LABELS, above=above)
    with pytest.raises(BadInput, match="'id' if it only names the rows"):
        read_for_model(tmp_path / "x.csv", model())


@pytest.mark.parametrize("suffix", [".bmp", ".TIFF", ".pgm", ".gif"])
def test_a_lone_picture_of_any_kind(tmp_path, suffix):
    pixels = np.array([[0, 51, 255], [128, 1, 204]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / f"a{suffix}")
    samples = read_for_model(tmp_path / f"a{suffix}", model("uint8", 1 / 255, 0))
    assert np.array_equal(samples.inputs[0][0, 0], pixels)


def test_pictures_for_a_model_with_its_channels_first_point_to_the_option(tmp_path):
    (tmp_path / "pictures").mkdir()
    Image.new("RGB", (5, 4)).save(tmp_path / "pictures/a.png")
    np.save(tmp_path / "pictures.npy", np.zeros((2, 4, 5, 3)))
    for name in ("pictures", "pictures.npy"):
        with pytest.raises(BadInput, match="give --channels-last"):
            read_samples(tmp_path / name, [(3, 4, 5)], 2)
        with pytest.raises(BadInput) as refusal:
            read_samples(tmp_path / name, [(7, 4, 5)], 2)
        assert "channels-last" not in str(refusal.value)
