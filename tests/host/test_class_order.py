"""The order of a model's classes comes from the model or the user, never from a guess."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.common.paths import MODELS
from nnbake.data.samples import read_for_model
from nnbake.ir import Graph, Quantization, Tensor
from nnbake.tflite import read_model
from support.labels import without_names


def graph(count=2, stored=None):
    metadata = {"nnbake.labels": json.dumps({"head": stored}).encode()} if stored else {}
    pixels = Tensor("x", (1, 2, 2, 1), "uint8", Quantization.of(1 / 255, 0))
    return Graph([], [pixels], [Tensor("y", (1, count), "int8")], metadata)


def data(folder, names, kind="folders"):
    """A sample of each name, in this order."""
    if kind == "x.npz":
        np.savez(folder / kind, x=np.zeros((len(names), 4), np.uint8), y=names)
    elif kind == "x.csv":
        (folder / kind).write_text("".join(f"0.5,0,0,0,{name}\n" for name in names))
    for number, name in enumerate(names if kind == "folders" else ()):
        (folder / kind / str(number) / name).mkdir(parents=True)
        Image.new("L", (2, 2)).save(folder / kind / str(number) / name / "a.png")
    return folder / kind


def labels_file(folder, *names):
    (folder / "labels.txt").write_text("\n".join(names))
    return folder / "labels.txt"


@pytest.mark.parametrize("kind", ["folders", "x.csv", "x.npz"])
def test_names_need_an_order(tmp_path, kind):
    path = data(tmp_path, ["person", "unoccupied"], kind)
    with pytest.raises(BadInput, match=r"--labels FILE.*--labels sorted if that order is person, unoccupied"):
        read_for_model(path, graph())
    assert read_for_model(path, graph(), labels="sorted").labels.tolist() == [0, 1]
    told = read_for_model(path, graph(), labels=labels_file(tmp_path, "Unoccupied", "Person"))
    assert (told.labels.tolist(), told.classes) == ([1, 0], ("Unoccupied", "Person"))


@pytest.mark.parametrize(
    ("names", "message"), [(["c2", "c10"], "could mean"), (["Zebra", "ant"], "could mean"), (["a"], "names 1 classes")]
)
def test_sorted_must_leave_one_order(tmp_path, names, message):
    path = data(tmp_path, names)
    with pytest.raises(BadInput, match=message):
        read_for_model(path, graph(), labels="sorted")
    assert read_for_model(path, graph(3), labels=labels_file(tmp_path, "other", *[*names, "b"][:2])).labels[0] == 1


def test_numbered_folders_are_class_numbers(tmp_path):
    assert read_for_model(data(tmp_path, ["2", "0"]), graph(3)).labels.tolist() == [2, 0]


def test_a_models_own_names_cannot_be_overruled(tmp_path):
    path, named = data(tmp_path, ["a", "b"]), graph(stored=["b", "a"])
    assert read_for_model(path, named, labels="sorted").labels.tolist() == [1, 0]
    with pytest.raises(BadInput, match="differs from the model's own classes"):
        read_for_model(path, named, labels=labels_file(tmp_path, "a", "b"))
    with pytest.raises(BadInput, match="there is no file sortd"):
        read_for_model(path, named, labels="sortd")


@pytest.mark.parametrize("command", [["analyze"], ["validate", "--board", "cloudjam", "--runs", "1"]])
def test_the_commands_ask_and_then_score_in_that_order(tmp_path, command):
    model = without_names(MODELS / "ucagenet.tflite", tmp_path / "net.tflite")
    x = np.zeros((3, *read_model(model).graph.inputs[0].shape[1:]), np.uint8)
    np.savez(tmp_path / "x.npz", x=x, y=["full", "full", "bare"])

    def run(*more):
        return CliRunner().invoke(main, [*command, str(model), "--data", str(tmp_path / "x.npz"), "--json", *more])

    refused = run()
    assert (refused.exit_code, "--labels sorted" in refused.stderr) == (2, True)
    for labels, counts in (
        ("sorted", {"bare": 1, "full": 2}),
        (labels_file(tmp_path, "full", "bare"), {"full": 2, "bare": 1}),
    ):
        scores = json.loads(run("--labels", str(labels)).stdout)["scores"]
        assert list(zip(scores["classes"], map(sum, scores["confusion"]), strict=True)) == list(counts.items())


def test_the_report_of_bench_needs_the_order_too(tmp_path):
    model, page = without_names(MODELS / "ucagenet.tflite", tmp_path / "net.tflite"), tmp_path / "page.html"
    words = ["bench", model, "--board", "cloudjam", "--report", page, "--data", data(tmp_path, ["full", "bare"])]
    for picture in tmp_path.rglob("*.png"):
        Image.new("L", (64, 48)).save(picture)
    refused = CliRunner().invoke(main, list(map(str, words)))
    assert (refused.exit_code, "--labels sorted" in refused.stderr, page.exists()) == (2, True, False)
    assert CliRunner().invoke(main, [*map(str, words), "--labels", "sorted"]).exit_code == 0
    assert "Accuracy 50.00%" in page.read_text()
