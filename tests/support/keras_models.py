"""Small Keras models and their data, for the quantizer's tests. Importing this skips the module without TensorFlow."""

from importlib.util import find_spec

import numpy as np
import pytest

from nnbake.data.values import to_real, to_stored
from nnbake.reference import run_reference
from nnbake.tflite import read_model

if not find_spec("tensorflow"):
    pytest.skip("needs the train extra", allow_module_level=True)

from nnbake.importers.keras.framework import keras

layers = keras.layers


def sequential(shape, make_layers, **input_options):
    keras.utils.set_random_seed(0)
    return unsettled(keras.Sequential([keras.Input(shape, **input_options), *make_layers()]))


def unsettled(model):
    """Fresh biases and statistics are all zero or one, which would hide their being misplaced."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if "kernel" not in weight.name:
            weight.assign(weight.numpy() + rng.uniform(-0.3, 0.3, weight.shape))
    return model


def noise(model, count=48, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.uniform(-2, 2, (count, *tensor.shape[1:])).astype(np.float32) for tensor in model.inputs]


def run_int8(tflite, inputs, reset=True):
    """The real values of each output, from LiteRT."""
    graph = read_model(tflite).graph
    stored = [to_stored(x, tensor) for x, tensor in zip(inputs, graph.inputs, strict=True)]
    runs = run_reference(tflite, zip(*stored, strict=True), reset=reset)
    return [to_real(np.concatenate([run.outputs[n] for run in runs]), y) for n, y in enumerate(graph.outputs)]


def relative_error(actual, expected):
    return np.linalg.norm(actual - np.asarray(expected)) / np.linalg.norm(expected)
