"""Keras models become int8 files that LiteRT runs, and whose answers are those of Keras itself."""

import numpy as np
import pytest

from nnbake.common.errors import BadInput, CheckFailed
from nnbake.ir import Quantization
from nnbake.quantize import quantize
from nnbake.tflite import read_model
from support.float_graphs import share_of_deviation
from support.keras_models import keras, layers, noise, relative_error, run_int8, sequential, unsettled

FUSED = "UNIDIRECTIONAL_SEQUENCE_LSTM"
L = layers
STACKS = {  # name: input shape, layers, fused LSTMs
    "dense": ((6,), lambda: [L.Dense(8), L.BatchNormalization(), L.ReLU(), L.Dropout(0.5), L.Dense(3, "softmax")], 0),
    "conv1d": ((16, 3), lambda: [L.Conv1D(6, 3, padding="causal"), L.SeparableConv1D(6, 3), L.AvgPool1D(2)], 0),
    "conv2d": ((8, 8, 2), lambda: [L.Conv2D(6, 3, 2), L.DepthwiseConv2D(2, depth_multiplier=2), L.Flatten()], 0),
    "augmented": ((6, 6, 1), lambda: [L.RandomFlip(), L.GaussianNoise(1), L.Conv2D(4, 3), L.GlobalAvgPool2D()], 0),
    "normalised": ((6,), lambda: [L.Normalization(mean=[1] * 6, variance=[1, 2, 3] * 2), L.Dense(3)], 0),
    "mixed precision": ((6, 3), lambda: [L.Dense(4, dtype="mixed_float16"), L.LSTM(4, dtype="mixed_float16")], 1),
    "lstm alone": ((6, 3), lambda: [L.LSTM(8, return_sequences=True, use_bias=False)], 1),
    "lstm stack": ((6, 3), lambda: [L.Dense(5), L.LSTM(8, return_sequences=True), L.LSTM(7, recurrent_dropout=0.2)], 2),
    "backwards": ((6, 3), lambda: [L.LSTM(8, go_backwards=True, return_sequences=True), L.Flatten()], 1),
    "both ways": ((6, 3), lambda: [L.Bidirectional(L.LSTM(8, return_sequences=True)), L.Bidirectional(L.LSTM(4))], 4),
    "both summed": ((6, 3), lambda: [L.Bidirectional(L.GRU(8, return_sequences=True), merge_mode="sum")], 0),
    "gru stack": ((6, 3), lambda: [L.GRU(8, return_sequences=True, reset_after=False), L.GRU(6), L.Dense(3)], 0),
    "mixture": ((14, 3), lambda: [L.Conv1D(6, 3), L.MaxPool1D(), L.LSTM(8, return_sequences=True), L.GRU(5)], 1),
    "per step": ((6, 3), lambda: [L.GRU(8, return_sequences=True, use_bias=False), L.TimeDistributed(L.Dense(2))], 0),
    "relu lstm": ((4, 3), lambda: [L.LSTM(6, activation="relu", return_sequences=True), L.SimpleRNN(4)], 0),
}


def assert_matches_keras(model, result, inputs):
    expected = keras.tree.flatten(model(inputs if len(inputs) > 1 else inputs[0], training=False))
    for actual, floats, reported in zip(run_int8(result.model, inputs), expected, result.report.outputs, strict=True):
        assert relative_error(actual, floats) < 0.04
        assert reported.error == pytest.approx(share_of_deviation(actual, floats), rel=0.1)
    assert all(layer.error < 0.15 for layer in result.report.layers)


@pytest.mark.parametrize("name", STACKS)
def test_layers_keep_their_meaning(name):
    shape, make_layers, fused = STACKS[name]
    model = sequential(shape, make_layers)
    inputs = noise(model)
    result = quantize(model, inputs)
    assert_matches_keras(model, result, inputs)
    ops = read_model(result.model).graph.ops
    assert [op.kind for op in ops].count(FUSED) == fused
    assert {tensor.dtype for op in ops for tensor in op.outputs} == {"int8"}
    assert not result.report.notes


@pytest.mark.parametrize("io", ["int8", "uint8", "float32"])
def test_a_branching_model_keeps_the_order_and_type_of_its_ends(io):
    keras.utils.set_random_seed(0)
    motion, extra = keras.Input((6, 4), batch_size=48, name="motion"), keras.Input((3,), batch_size=48, name="extra")
    block = keras.Sequential([L.Conv1D(4, 3, padding="same"), L.BatchNormalization(), L.ReLU()])
    shared = L.LSTM(5)
    joined = L.Concatenate()([shared(L.Add()([motion, block(motion)])), shared(motion), extra])
    model = unsettled(keras.Model([motion, extra], [L.Dense(2, "sigmoid", name=name)(joined) for name in "cab"]))
    inputs = noise(model)
    result = quantize(model, inputs, io=io)
    graph = read_model(result.model).graph
    assert [(end.name, end.dtype) for end in graph.inputs + graph.outputs] == [
        (n, io) for n in ("motion", "extra", *"cab")
    ]
    assert_matches_keras(model, result, inputs)


@pytest.mark.parametrize(("kind", "both"), [(L.LSTM, True), (L.GRU, True), (L.LSTM, False)])
def test_a_stateful_model_remembers_and_says_so(kind, both):
    def make_layers():
        return [kind(8, stateful=True, return_sequences=True), kind(4, stateful=both)]

    model = sequential((2, 3), make_layers, batch_size=4)
    (stream,) = noise(model, 24)
    result = quantize(model, stream)
    expected = np.concatenate([model(np.repeat(x[None], 4, axis=0))[:1] for x in stream])
    assert read_model(result.model).graph.metadata["nnbake.state"] == b"keep"
    assert relative_error(run_int8(result.model, [stream], reset=False)[0], expected) < 0.04
    assert relative_error(run_int8(result.model, [stream], reset=True)[0], expected) > 0.1


def test_a_single_step_lstm_that_is_not_stateful_says_so():
    model = sequential((1, 3), lambda: [L.LSTM(4)])
    assert read_model(quantize(model, noise(model)).model).graph.metadata["nnbake.state"] == b"reset"


@pytest.mark.parametrize(("gain", "steps", "exponent"), [(0.001, 4, -13), (9, 6, -12), (9, 20, -10), (9, 90, -9)])
def test_the_cell_scale_covers_the_cell_within_the_range_that_works(gain, steps, exponent):
    model = sequential((steps, 2), lambda: [L.LSTM(4, return_sequences=True)])
    model.layers[0].cell.bias.assign(np.full(16, gain))
    inputs = [x * min(gain, 1) * 50 if gain < 1 else x for x in noise(model)]
    result = quantize(model, inputs, strict=False)
    assert read_model(result.model).graph.ops[0].inputs[19].scale == 2.0**exponent
    assert relative_error(run_int8(result.model, inputs)[0], model(inputs[0])) < 0.04


def test_the_input_scale_can_be_fixed_and_an_open_length_comes_from_the_data():
    model = sequential((None, 2), lambda: [L.Conv1D(4, 3), L.GlobalAvgPool1D()])
    samples = np.random.default_rng(0).uniform(0.1, 0.8, (32, 9, 2)).astype(np.float32)
    fixed = Quantization.of(1 / 255, 0)
    result = quantize(model, samples, io="uint8", input_quantization=fixed, metadata={"note": b"kept"})
    graph = read_model(result.model).graph
    assert (graph.inputs[0].shape, graph.inputs[0].quantization) == ((1, 9, 2), fixed)
    assert graph.metadata == {"note": b"kept"}
    assert_matches_keras(model, result, [samples])


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros((0, 4, 3)), "is empty"),
        (np.full((5, 4, 3), np.nan), "NaN"),
        (np.full((5, 4, 3), 1e300), "NaN or infinity"),
        (np.arange(60.0).reshape(5, 3, 4), r"shape \(5, 3, 4\)"),
        (np.ones((5, 4, 3)), "differ from each other"),
    ],
)
def test_unusable_calibration_data_is_refused(samples, message):
    with pytest.raises(BadInput, match=message):
        quantize(sequential((4, 3), lambda: [L.Dense(2)]), samples)


def test_constant_and_saturated_outputs_are_refused():
    model = sequential((6,), lambda: [L.Dense(3, "softmax")])
    with pytest.raises(CheckFailed, match="saturated"):
        quantize(model, noise(model)[0] * 1000)
    model.layers[0].kernel.assign(np.zeros((6, 3)))
    with pytest.raises(CheckFailed, match="constant"):
        quantize(model, noise(model))
