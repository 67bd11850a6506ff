"""What the quantizer does to weights: evening out channels, and rounding so that errors cancel."""

import numpy as np
import pytest

from nnbake.importers.builder import floats, integers
from nnbake.ir.ops.convolution import ConvolutionAttributes
from nnbake.ir.ops.pooling import PoolAttributes
from nnbake.quantize import pipeline, quantize
from nnbake.quantize.calibration import calibrate
from nnbake.quantize.equalizing import equalize
from nnbake.quantize.folding import folded
from nnbake.quantize.running import Feed, values_of
from nnbake.quantize.ties import tie
from nnbake.quantize.weights import weight_scales
from nnbake.tflite import read_model
from support.float_graphs import Net, outputs_of, share_of_deviation


def between_layers(net, x):
    """Some of these pass a channel's gain through, and the others must stop it."""
    depth = x.shape[-1]
    return [
        lambda: net.op("RELU", x),
        lambda: net.op("RELU6", x),
        lambda: net.op("TANH", x),
        lambda: net.op("ADD", x, net.conv(x, depth)),
        lambda: net.op("MAX_POOL_2D", x, attributes=PoolAttributes(size=(min(2, x.shape[1]), 1))),
        lambda: net.op("PAD", x, integers("amounts", [[0, 0], [1, 0], [0, 1], [0, 0]])),
        lambda: net.op("PAD", x, integers("amounts", [[0, 0], [0, 0], [0, 0], [1, 0]])),
        lambda: net.mean(x, 1),
        lambda: net.mean(x, 3),
        lambda: net.reshape(x, 1, 1, x.size),
        lambda: net.reshape(x, 1, depth, x.size // depth),
        lambda: net.op(
            "DEPTHWISE_CONV_2D",
            x,
            net.weights(1, 1, 1, 2 * depth),
            np.ones(2 * depth),
            attributes=ConvolutionAttributes(),
        ),
        lambda: net.conv(x),
    ][net.rng.integers(13)]()


def test_evening_out_channels_changes_the_weights_and_not_the_function():
    changed = 0
    for seed in range(60):
        net = Net(4, 4, 3, seed=seed)
        first = net.conv(net.input, 6)
        x = between_layers(net, net.batch_norm(first))
        x = between_layers(net, x) if seed % 3 == 0 else x
        last = net.conv(x, 4) if seed % 2 else net.dense(x, 5)
        original, feed = net.graph(last, *[x] * (seed % 8 == 0)), Feed([net.samples(10)], False)
        graph = folded(original)
        before = graph.ops[0].inputs[1]
        equalize(graph, feed, np.ones(10, bool))
        changed += graph.ops[0].inputs[1] is not before
        for actual, expected in zip(*(values_of(g, feed, g.outputs) for g in (graph, original)), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max(), err_msg=f"seed {seed}")
    assert 15 < changed < 50


def test_small_channels_gain_from_being_evened_out(monkeypatch):
    net, sizes = Net(8), np.array([16.0] + [1] * 15)
    x = net.dense(net.input, 16, "relu", weights=net.weights(16, 8) * sizes[:, None])
    graph, samples, new = (
        net.graph(net.dense(x, 4, weights=net.weights(4, 16) / sizes)),
        net.samples(500),
        net.samples(),
    )

    def error():
        result = quantize(graph, samples, strict=False)
        return share_of_deviation(outputs_of(result.model, new)[0], outputs_of(graph, new)[0])

    evened = error()
    monkeypatch.setattr(pipeline, "equalize", lambda *_: None)
    assert evened < 0.5 * error()


def smooth(net, count):
    """Neighbouring values are alike, as in pictures and signals."""
    return net.samples(count) / 4 + net.rng.normal(size=(count, *[1] * (len(net.input.shape) - 1))).astype(np.float32)


LAYERS = {
    "dense": ((300,), lambda net: net.dense(net.input, 8)),
    "convolution": ((6, 5, 8), lambda net: net.conv(net.input, 8)),
    "depthwise": ((6, 5, 32), lambda net: net.conv(net.input)),
    "grouped": (
        (6, 5, 8),
        lambda net: net.op(
            "CONV_2D",
            *(net.input, net.weights(8, 2, 3, 4), np.zeros(8)),
            attributes=ConvolutionAttributes(strides=(2, 1), dilations=(1, 2)),
        ),
    ),
    "lstm": ((6, 24), lambda net: net.recurrent(net.input, "LSTM", 8).sequence),
}


@pytest.mark.parametrize("kind", LAYERS)
def test_rounding_errors_cancel_on_new_samples(kind):
    shape, layer = LAYERS[kind]
    net = Net(*shape)
    graph = folded(net.graph(layer(net)))
    feed, new = Feed([smooth(net, 200)], False), Feed([smooth(net, 100)], False)
    (op,) = (op for op in graph.ops if len(op.inputs) > 2 and op.inputs[1].dtype == "float32")
    (expected,), weights, axis = values_of(graph, new, graph.outputs), op.inputs[1], 3 if kind == "depthwise" else 0
    scales = weight_scales(weights, axis, np.zeros(weights.shape[axis]), 1)

    def error(tuned):
        op.inputs[1] = weights
        rounded = calibrate(graph, tie(graph), feed, np.ones(200, bool), tuned).rounder.int8(weights, scales, axis)
        op.inputs[1] = floats("rounded", rounded.real_values())
        return share_of_deviation(values_of(graph, new, graph.outputs)[0], expected)

    assert error(tuned=False) < 0.75 * error(tuned=True)


def test_weights_that_the_compiler_can_pack_or_skip_stay_so():
    net = Net(32)
    few = net.rng.integers(-7, 8, (16, 32)) / 7
    few[:, 0] = 1
    sparse = net.weights(8, 16) * (np.arange(16) % 2)
    x = net.dense(net.dense(net.input, 32, "relu"), 16, "relu", weights=few)
    graph = net.graph(net.dense(net.dense(x, 8, "relu", weights=sparse), 4))
    _, first, second, _ = read_model(quantize(graph, smooth(net, 100)).model).graph.ops
    assert len(np.unique(first.inputs[1].values)) == 15
    assert not second.inputs[1].values[:, ::2].any()
