"""Fine-tuning leaves few distinct weights in a standard file, and wins back what rounding loses."""

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.quantize import Tuning, quantize
from nnbake.tflite import read_model
from support.keras_models import layers, noise, run_int8, sequential

L = layers


def distinct_weights(result):
    """For each weight tensor of the file, in order."""
    inputs = dict.fromkeys(x for op in read_model(result.model).graph.ops for x in op.inputs)
    constants = [x for x in inputs if x.dtype == "int8" and x.data is not None and x.shape[0] * x.shape[-1] > 1]
    return [len(np.unique(x.values)) for x in constants if x.size > x.shape[-1]]


@pytest.mark.parametrize(("bits", "most"), [(4, 15), (2, 4), ("ternary", 3)])
def test_every_kind_of_layer_takes_few_values(bits, most):
    def make_layers():
        convolutions = [L.Conv2D(8, 3), L.BatchNormalization(), L.ReLU(), L.SeparableConv2D(8, 2, depth_multiplier=2)]
        recurrent = [L.Bidirectional(L.LSTM(8, return_sequences=True)), L.GRU(8)]
        return [*convolutions, L.Reshape((4, 8)), *recurrent, L.BatchNormalization(), L.Dense(8), L.Dense(8)]

    model = sequential((5, 5, 2), make_layers)
    model.layers[1].gamma.assign(np.linspace(-2, 3, 8))  # folding must keep the levels, even with a change of sign
    before = model.get_weights()
    result = quantize(model, noise(model), tuning=Tuning(bits=bits, epochs=0))
    counts = distinct_weights(result)
    assert len(counts) == 3 + 16 + 4 + 2
    assert max(counts) == most
    if most < 5:
        assert "off the original model's" in result.report.notes[-1]
    assert [weights.distinct for weights in result.report.weights] == counts
    assert all(np.array_equal(old, new) for old, new in zip(before, model.get_weights(), strict=True))


def test_the_thesis_mixture_of_widths_learns():
    """Listing 4.2 of the activity thesis: 6 bits, ternary input weights, 2-bit recurrent weights, 4 bits, logits."""
    model = sequential((8, 2), lambda: [L.Dense(16, name="first"), L.LSTM(16, name="lstm"), L.Dense(2, name="last")])
    (x,) = noise(model, 512)
    labels = (x[:, -4:, 0].sum(axis=1) > x[:, -4:, 1].sum(axis=1)).astype(int)
    widths = {"first": 6, "lstm/kernel": "ternary", "lstm/recurrent*": 2}
    result = quantize(model, x, labels=labels, tuning=Tuning(4, layer_bits=widths, epochs=12, learning_rate=0.01))
    first, *gates, last = distinct_weights(result)
    assert 15 < first <= 63
    assert gates == [3] * 4 + [4] * 4
    assert 4 < last <= 15
    assert np.mean(run_int8(result.model, [x])[0].argmax(axis=1) == labels) > 0.85
    assert result.report.outputs[0].float_accuracy < 0.7


@pytest.mark.parametrize("activation", [None, "sigmoid", "softmax"])
def test_without_labels_tuning_follows_the_float_model(activation):
    model = sequential((4,), lambda: [L.Normalization(), L.Dense(48, "relu"), L.Dense(3, activation)])
    inputs = [noise(model, 512)[0] + 3]
    model.layers[0].adapt(inputs[0])
    rounded, tuned = (
        quantize(model, inputs, tuning=Tuning(bits="ternary", epochs=epochs, learning_rate=0.01))
        .report.outputs[0]
        .error
        for epochs in (0, 20)
    )
    assert tuned < rounded / 2


def test_a_stateful_model_is_tuned_on_its_stream():
    model = sequential((2, 3), lambda: [L.LSTM(24, stateful=True), L.Dense(2)], batch_size=8)
    inputs = noise(model, 256)
    rounded, tuned = (
        quantize(model, inputs, tuning=Tuning(bits=2, epochs=epochs, learning_rate=0.005)).report.outputs[0].error
        for epochs in (0, 10)
    )
    assert tuned < rounded / 2


def test_clusters_fit_dense_weights_better_than_even_steps():
    normal = {"kernel_initializer": "random_normal", "use_bias": False}
    model = sequential((32, 4), lambda: [L.Conv1D(8, 3), L.Flatten(), L.Dense(64, name="wide", **normal)])
    inputs = noise(model)
    clustered = quantize(model, inputs, tuning=Tuning(clusters=15, epochs=0))
    even = quantize(model, inputs, tuning=Tuning(layer_bits={"wide": 4}, epochs=0))
    convolution, dense = distinct_weights(clustered)
    assert dense == 15
    assert convolution > 16
    assert clustered.report.outputs[0].error < even.report.outputs[0].error


def test_a_model_of_keras_2_is_tuned_too():
    old = pytest.importorskip("tf_keras")
    old.utils.set_random_seed(0)
    stack = [old.layers.SeparableConv1D(8, 3), old.layers.BatchNormalization(), old.layers.LSTM(16, name="memory")]
    model = old.Sequential([old.Input((6, 3)), *stack, old.layers.Dense(2)])
    widths = {"memory/recurrent_kernel": "ternary"}
    result = quantize(model, noise(model), tuning=Tuning(bits=2, layer_bits=widths, epochs=1))
    assert distinct_weights(result) == [4] * 6 + [3] * 4 + [4]


def test_a_pattern_that_matches_nothing_lists_the_weights():
    model = sequential((4,), lambda: [L.Dense(3, name="head")])
    with pytest.raises(BadInput, match="head/kernel"):
        quantize(model, noise(model), tuning=Tuning(layer_bits={"haed": 4}))


@pytest.mark.parametrize("options", [{"bits": 1}, {"bits": "binary"}, {"clusters": 1}, {"epochs": -1}, {"batch": 0}])
def test_impossible_tuning_is_refused(options):
    with pytest.raises(BadInput):
        Tuning(**options)
