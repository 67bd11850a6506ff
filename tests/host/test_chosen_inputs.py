"""The inputs that `validate` chooses: they reach the bounds of sums, and exercise each layer that they can."""

import numpy as np
import pytest

from nnbake.ir import Quantization
from nnbake.reference import run_reference, sample_inputs, search
from nnbake.reference.choice import choose_inputs
from nnbake.reference.coverage import Coverage, Unexercised, unexercised_by
from nnbake.reference.filters import filters_of
from nnbake.tflite import read_model, write_model
from support.small_models import biased_dense
from synthetic import FAMILIES, Builder, random_network

STATELESS = {"stateful": False, "clears_state": False}


def model_of(builder, *outputs):
    return read_model(write_model(builder.graph(*outputs)))


def values_of(model, tensor, inputs, reset=False):
    runs = run_reference(model.data, inputs, reset=reset, tensors=[tensor.index])
    return np.stack([run.tensors[tensor.index] for run in runs])


def bounds_of_sums(weights, source):
    """The lowest and highest sum of each row of weights, over every stored value of the source."""
    limits = np.iinfo(source.dtype)
    ends = [weights.astype(int) * (limit - source.zero_point) for limit in (limits.min, limits.max)]
    return np.minimum(*ends).sum(axis=1), np.maximum(*ends).sum(axis=1)


def negated(b, x):
    return b.arithmetic("MUL", x, b.constant([-100], "int8", Quantization.of(0.01)))


BEFORE_A_DENSE_LAYER = {
    "nothing": lambda b: b.input((1, 60)),
    "nothing, in int16": lambda b: b.input((1, 60), "int16"),
    "a float input": lambda b: b.quantize(b.input((1, 60), "float32")),
    "a transpose": lambda b: b.reshape(transposed(b, b.input((1, 6, 10))), (1, 60)),
    "a join of two inputs": lambda b: b.concatenate([x := b.input((1, 9)), b.input((1, 40), "int8", x.quantization)]),
    "a negative factor": lambda b: negated(b, b.input((1, 60))),
}


def transposed(b, x):
    return b.op("TRANSPOSE", x, b.constant([0, 2, 1]))


@pytest.mark.parametrize("before", BEFORE_A_DENSE_LAYER)
def test_inputs_reach_both_bounds_of_each_sum_of_a_dense_layer(before):
    b = Builder(0)
    b.dense(BEFORE_A_DENSE_LAYER[before](b), 4)
    model = model_of(b)
    source, weights = model.graph.ops[-1].inputs[:2]
    ends = values_of(model, source, sample_inputs(model.graph, 5)[3:]).astype(int)[:, 0, None] * weights.values
    sums = (
        values_of(model, source, choose_inputs(model.data, model.graph, 26).inputs)[:, 0].astype(int) @ weights.values.T
    )
    np.testing.assert_array_equal(sums.min(axis=0), ends.min(axis=0).sum(axis=1))
    np.testing.assert_array_equal(sums.max(axis=0), ends.max(axis=0).sum(axis=1))


def test_the_fewest_inputs_reach_both_bounds_of_the_widest_sum():
    b = Builder(0)
    x = b.input((1, 60))
    b.dense(x, 9, per_channel=False)
    model, weights = model_of(b), b.ops[0].inputs[1].values
    widest = np.abs(weights.astype(int)).sum(axis=1).argmax()
    inputs = np.array(choose_inputs(model.data, model.graph, 5).inputs, int).reshape(6, 60)
    sums, (lowest, highest) = (inputs - x.zero_point) @ weights[widest], bounds_of_sums(weights, x)
    assert (sums.min(), sums.max()) == (lowest[widest], highest[widest])


CONVOLUTIONS = {
    "same": lambda b, x: b.conv(x, 4),
    "strided": lambda b, x: b.conv(x, 4, (4, 3), stride=(2, 3)),
    "valid": lambda b, x: b.conv(x, 4, 5, stride=2, padding="valid"),
    "dilated": lambda b, x: b.conv(x, 4, padding="valid", dilation=2),
    "padded first": lambda b, x: b.conv(b.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), 4, stride=2, padding="valid"),
    "depthwise": lambda b, x: b.depthwise(x, stride=2, multiplier=2),
}


@pytest.mark.parametrize("convolution", CONVOLUTIONS)
def test_one_input_reaches_both_bounds_of_each_sum_of_a_convolution(convolution):
    b = Builder(1)
    x = b.input((1, 24, 23, 3))
    y = CONVOLUTIONS[convolution](b, x)
    weights, bias = b.ops[-1].inputs[1:]
    rows = np.moveaxis(weights.values, weights.quantization.axis, 0).reshape(bias.size, -1)
    bounds = (np.array(bounds_of_sums(rows, x)) + bias.values) * x.scale * weights.quantization.scales
    y.quantization = Quantization.of(np.abs(bounds).max() / 120)  # Nothing is clamped, so results show the sums.
    model = model_of(b)
    inputs = choose_inputs(model.data, model.graph, 5).inputs
    results = values_of(model, model.graph.outputs[0], inputs).reshape(5, -1, bias.size)[2]
    np.testing.assert_allclose([results.min(axis=0), results.max(axis=0)], bounds / y.scale, atol=1)

    layer = filters_of(model.graph.ops[-1])
    sums = layer.sums(values_of(model, layer.source, inputs)[2])
    np.testing.assert_allclose(sums / y.scale, results.ravel(), atol=1)


def test_inputs_reach_the_bounds_of_every_gate_of_an_lstm():
    b = Builder(0)
    x = b.input((1, 24, 10))
    b.lstm(x, 3)
    model, weights = model_of(b), np.concatenate([gate.values for gate in b.ops[0].inputs[1:5]])
    inputs = np.array(choose_inputs(model.data, model.graph, 5, clears_state=True).inputs, int)
    sums = (inputs.reshape(-1, 10) - x.zero_point) @ weights.T
    np.testing.assert_array_equal([sums.min(axis=0), sums.max(axis=0)], bounds_of_sums(weights, x))


@pytest.mark.parametrize(("depth", "share"), [(1, 0.5), (1, 0.95), (2, 0.3)])
def test_a_layer_that_plain_patterns_leave_constant_is_exercised(depth, share):
    model = read_model(biased_dense(share, depth))
    output = model.graph.outputs[0]
    assert set(values_of(model, output, sample_inputs(model.graph, 40)).flat) == {-128}
    chosen, again = (choose_inputs(model.data, model.graph, 5) for _ in range(2))
    assert chosen.unexercised == []
    assert set(values_of(model, output, chosen.inputs).flat) - {-128, 127}
    assert len(chosen.inputs) <= 8
    np.testing.assert_array_equal(chosen.inputs, again.inputs)


def test_a_layer_that_no_input_can_move_is_named_after_a_bounded_search(monkeypatch):
    runs = []

    def counted(model, inputs, **options):
        runs.extend(inputs)
        return run_reference(model, inputs, **options)

    monkeypatch.setattr(search, "run_reference", counted)
    model = read_model(biased_dense(1.1))
    chosen = choose_inputs(model.data, model.graph, 5)
    assert chosen.unexercised == [Unexercised(0, "FULLY_CONNECTED", "constant", is_output=True)]
    assert len(chosen.inputs) == 6 and len(runs) < 3300


def test_a_stateful_model_gets_sequences_that_start_from_cleared_state():
    b = Builder(0)
    b.dense(b.lstm(b.input((1, 1, 5)), 9), 3)
    model = model_of(b)
    chosen = choose_inputs(model.data, model.graph, 1, stateful=True)
    assert (len(chosen.inputs), chosen.resets, chosen.unexercised) == (1 + search.SEQUENCE_RUNS, {0, 1}, [])
    assert np.ptp(values_of(model, model.graph.outputs[0], chosen.inputs, chosen.resets).astype(int), axis=0).any()


def test_layers_that_are_constant_by_construction_are_not_reported():
    b = Builder(0)
    x = b.input((1, 8))
    zeros = b.constant(np.full((1, 8), 3), "int8", Quantization.of(0.1, 3))
    unused = b.dense(x, 4)
    unused.quantization = Quantization.of(1e6)
    from_constants = b.tanh(b.random_constant((1, 8)))
    product = b.tanh(b.arithmetic("MUL", x, zeros))
    certain = b.softmax(b.dense(x, 1))
    model = model_of(b, b.add(b.add(x, from_constants), product), certain, b.dense(x, 3, dead=1))
    chosen = choose_inputs(model.data, model.graph, 8)
    assert (len(chosen.inputs), chosen.unexercised) == (8, [])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_whose_layers_all_move_needs_no_search(family, monkeypatch):
    monkeypatch.delattr(search.Search, "run")
    model = read_model(write_model(random_network(3, family)))
    chosen = choose_inputs(model.data, model.graph, 8, clears_state=True)
    assert (len(chosen.inputs), chosen.unexercised) == (8, [])


def test_data_is_judged_on_all_its_samples():
    model = read_model(biased_dense(0.5))
    signs = np.sign(model.graph.ops[0].inputs[1].values[:1])

    def reasons(*levels):
        data = [[(signs * level).astype(np.int8)] for level in levels]
        return [each.reason for each in unexercised_by(model.data, Coverage(model.graph), data, **STATELESS)]

    assert reasons(*range(50)) == ["constant"]
    assert reasons(*range(50), 127) == ["saturated"]
    assert reasons(*range(50), 65) == []


def test_state_builds_up_over_all_the_data():
    b = Builder(0)
    b.svdf(b.input((1, 4)), 6, memory=30)
    time = b.ops[0].inputs[2]
    time.data[:, 1:] = 0  # Only the oldest of the 30 inputs counts.
    time.data[:, 0] = 3000
    model = model_of(b)
    data = sample_inputs(model.graph, 40)
    found = [
        unexercised_by(model.data, Coverage(model.graph), data[:n], stateful=True, clears_state=False) for n in (29, 40)
    ]
    assert found == [[Unexercised(0, "SVDF", "constant", is_output=True)], []]


def test_the_shared_model_with_constant_outputs_is_exercised(shared):
    model = read_model(shared / "faults/compile/constant_output.tflite")
    chosen = choose_inputs(model.data, model.graph, 40)
    assert chosen.unexercised == []
    assert set(values_of(model, model.graph.outputs[0], chosen.inputs).flat) - {-128, 127}
