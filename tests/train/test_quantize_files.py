"""The `quantize` command, and the model files that it opens."""

import json
import random

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.data.samples import read_for_model
from nnbake.importers.keras import load_keras
from nnbake.tflite import read_model
from support.keras_models import keras, layers, noise, relative_error, run_int8, sequential


def run(folder, model_name, data_name, *options):
    paths = [str(folder / name) for name in (model_name, data_name, "out.tflite")]
    return CliRunner().invoke(main, ["quantize", paths[0], "--data", paths[1], "-o", paths[2], *options])


@pytest.fixture
def model(tmp_path):
    """An LSTM classifier, with its data saved as x.npz."""
    model = sequential((5, 3), lambda: [layers.LSTM(8, name="memory"), layers.Dropout(0.2), layers.Dense(3, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy")
    np.savez(tmp_path / "x.npz", x=noise(model)[0], y=np.arange(48) % 3)
    return model


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_both_formats_are_quantized(tmp_path, model, name):
    model.save(tmp_path / name)
    result = run(tmp_path, (tmp_path / name).rename(tmp_path / name.upper()).name, "x.npz")
    assert result.exit_code == 0, result.output
    assert all(words in result.stdout for words in ("memory", "loses most", "accuracy"))
    inputs = noise(model)
    assert relative_error(run_int8((tmp_path / "out.tflite").read_bytes(), inputs)[0], model(inputs[0])) < 0.02


def test_bits_come_from_the_command_line(tmp_path, model):
    model.save(tmp_path / "m.keras")
    result = run(tmp_path, "m.keras", "x.npz", "--bits", "4", "--bits", "memory=ternary", "--epochs", "1", "--json")
    *gates, dense = (weights["distinct"] for weights in json.loads(result.stdout)["weights"])
    assert gates == [3] * 8
    assert 4 < dense <= 15
    assert run(tmp_path, "m.keras", "x.npz", "--epochs", "1").exit_code == 2


def test_pictures_need_their_scaling_and_then_the_byte_is_the_pixel(tmp_path):
    sequential((6, 6, 1), lambda: [layers.Conv2D(4, 3), layers.Flatten(), layers.Dense(2)]).save(tmp_path / "m.keras")
    pixels = np.random.default_rng(0).integers(30, 200, (8, 6, 6), np.uint8)
    for number, picture in enumerate(pixels):
        folder = tmp_path / "set" / ("cat" if number < 4 else "dog")
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{number}.png")
    refused = run(tmp_path, "m.keras", "set", "--labels", "sorted", "--io", "uint8")
    assert (refused.exit_code, "--pixels" in refused.stderr, (tmp_path / "out.tflite").exists()) == (2, True, False)
    assert run(tmp_path, "m.keras", "set", "--labels", "sorted", "--io", "uint8", "--pixels", "-1", "1").exit_code == 0
    graph = read_model(tmp_path / "out.tflite").graph
    samples = read_for_model(tmp_path / "set", graph)
    assert graph.inputs[0].scale == pytest.approx(2 / 255)
    assert np.array_equal(samples.inputs[0].reshape(pixels.shape), pixels)


def test_named_classes_need_their_order_which_the_model_then_stores(tmp_path):
    model = sequential((3,), lambda: [layers.Dense(3, name="scores")])
    model.save(tmp_path / "m.keras")
    (x,) = noise(model)
    names = np.array(["walk", "run", "sit"])
    np.savez(tmp_path / "x.npz", x=x, y=names[np.argmax(model(x), axis=1)])
    refused = run(tmp_path, "m.keras", "x.npz")
    assert (refused.exit_code, "--labels FILE" in refused.stderr) == (2, True)
    (tmp_path / "labels.txt").write_text("\n".join(names))
    told = run(tmp_path, "m.keras", "x.npz", "--labels", str(tmp_path / "labels.txt"), "--json")
    assert json.loads(told.stdout)["outputs"][0]["float_accuracy"] == 1
    assert json.loads(read_model(tmp_path / "out.tflite").graph.metadata["nnbake.labels"]) == {"scores": list(names)}

    for no_classes in (np.arange(48), ["calibration"] * 48):
        np.savez(tmp_path / "x.npz", x=x, y=no_classes)
        assert "the labels are not used" in run(tmp_path, "m.keras", "x.npz").stdout


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_lambda_layer_is_refused_without_running_it(tmp_path, name, monkeypatch):
    monkeypatch.chdir(tmp_path)
    leaves_a_mark = layers.Lambda(lambda x: (open("ran", "w").close(), x)[1], name="marker")  # noqa: PTH123
    keras.Sequential([keras.Input((3,)), keras.Sequential([leaves_a_mark])]).save(name)
    (tmp_path / "ran").unlink()
    keras.config.enable_unsafe_deserialization()  # a setting of the caller's must not open the way
    try:
        with pytest.raises(BadInput, match="Lambda layer marker"):
            load_keras(tmp_path / name)
    finally:
        keras.backend.clear_session()
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_custom_layer_is_named(tmp_path, name):
    class Doubler(layers.Layer):
        def call(self, x):
            return 2 * x

    keras.Sequential([keras.Input((3,)), Doubler()]).save(tmp_path / name)
    with pytest.raises(BadInput, match="custom object Doubler"):
        load_keras(tmp_path / name)


def test_a_file_of_weights_alone_is_named_as_such(tmp_path, model):
    model.save_weights(tmp_path / "m.weights.h5")
    with pytest.raises(BadInput, match="weights only"):
        load_keras(tmp_path / "m.weights.h5")


@pytest.mark.parametrize("name", ["m.keras", "m.h5"])
def test_a_truncated_file_gets_one_line(tmp_path, model, name):
    path = tmp_path / name
    model.save(path)
    whole = path.read_bytes()
    for length in [0, *random.Random(0).sample(range(len(whole)), 10)]:
        path.write_bytes(whole[:length])
        result = run(tmp_path, name, "x.npz")
        assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
