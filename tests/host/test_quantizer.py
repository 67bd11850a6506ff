"""The quantizer on float graphs, with no TensorFlow: its rules, its ranges, and what it does about a poor result."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.compiler import compile_model
from nnbake.importers.builder import integers
from nnbake.ir.ops.pooling import PoolAttributes
from nnbake.ir.ops.quantization import EVERYTHING
from nnbake.quantize import Tuning, quantize
from nnbake.quantize.outliers import find_outliers
from nnbake.quantize.statistics import Statistics
from nnbake.tflite import read_model, write_model
from support.float_graphs import Net, outputs_of, share_of_deviation


def error_of(result, graph, samples, reset=True):
    return share_of_deviation(outputs_of(result.model, samples, reset)[0], outputs_of(graph, samples, reset)[0])


def ops_of(result):
    return read_model(result.model).graph.ops


def perceptron(features=8, outputs=4):
    net = Net(features)
    return net, net.graph(net.dense(net.dense(net.input, 16, "relu"), outputs))


def test_batch_norms_and_rectifiers_are_folded_and_the_graph_is_not_changed():
    net = Net(6, 6, 3)
    x = net.op("RELU", net.batch_norm(net.reshape(net.conv(net.input, 8), 36, 8)))
    x = net.op("RELU6", net.batch_norm(x))  # after a rectifier it cannot be folded, and becomes one layer
    graph = net.graph(net.op("SUB", np.arange(4.0), net.dense(x, 4)))
    before, samples = write_model(graph), net.samples()
    result = quantize(graph, samples)
    kinds = [op.kind for op in ops_of(result) if op.kind != "RESHAPE"]
    assert kinds == ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"]
    assert result.report.outputs[0].error == pytest.approx(error_of(result, graph, samples), rel=0.05)
    assert result.report.outputs[0].error < 0.05
    assert write_model(graph) == before


def test_a_value_that_is_read_elsewhere_is_not_folded_away():
    net = Net(8)
    x = net.dense(net.input, 4)
    graph, samples = net.graph(x, net.op("RELU", net.batch_norm(x))), net.samples()
    for actual, expected in zip(
        *(outputs_of(m, samples) for m in (quantize(graph, samples).model, graph)), strict=True
    ):
        assert share_of_deviation(actual, expected) < 0.03


def test_the_average_of_a_whole_picture_gets_a_scale_of_its_own():
    net = Net(16, 16, 4)
    graph = net.graph(net.op("AVERAGE_POOL_2D", net.input, attributes=PoolAttributes(size=(16, 16))))
    samples = net.samples()
    assert error_of(quantize(graph, samples, strict=False), graph, samples) < 0.025


def test_no_steps_are_spent_on_values_that_later_layers_cannot_tell_apart():
    net = Net(8)
    graph = net.graph(net.op("TANH", net.reshape(net.dense(net.input, 4, weights=20 * net.weights(4, 8)), 2, 2)))
    assert ops_of(quantize(graph, net.samples()))[-1].inputs[0].scale == pytest.approx(6.5 / 255)


def test_the_bias_makes_up_for_the_rounding_of_the_weights():
    net = Net(64)
    weights = np.full((1, 64), 0.4 / 127)  # all but the first round to zero
    weights[0, 0] = 1
    graph, samples = net.graph(net.dense(net.input, 1, weights=weights)), net.samples() + 3
    difference = outputs_of(quantize(graph, samples).model, samples)[0] - outputs_of(graph, samples)[0]
    assert abs(difference.mean()) < 0.02  # it would be 63 * 3 * 0.4 / 127 = 0.6


def test_a_long_tail_is_trimmed_and_an_even_spread_is_not():
    rng = np.random.default_rng(0)
    for values, kept in ((rng.laplace(size=1 << 20), (0.6, 0.9)), (rng.uniform(-1, 1, 1 << 20), (0.99, 1))):
        seen = Statistics()
        for part in np.split(values.astype(np.float32), 4):
            seen.include(part.reshape(-1, 4))
        low, high = seen.best_int8_range(EVERYTHING, trims=True)
        assert kept[0] < (high - low) / np.ptp(values) < kept[1] + 1e-6


def test_few_samples_get_headroom_for_those_to_come():
    def error_on_new_samples(seed):
        net = Net(8, seed=seed)
        graph = net.graph(net.dense(net.input, 2))
        return error_of(quantize(graph, net.samples(30)), graph, net.samples(200))

    # The extremes alone would give about 0.1: a thirtieth of new values lies beyond them.
    assert np.mean([error_on_new_samples(seed) for seed in range(8)]) < 0.06


@pytest.mark.parametrize(("kind", "options"), [("GRU", {}), ("GRU", {"stateful": True}), ("LSTM", {"fuse": False})])
def test_unrolled_steps_share_their_weights_scales_and_code(kind, options):
    def quantized(steps):
        net = Net(steps, 4)
        graph, samples = net.graph(net.dense(net.recurrent(net.input, kind, 16, **options).last, 3)), net.samples(32)
        result = quantize(graph, samples)
        assert error_of(result, graph, samples, reset="stateful" not in options) < 0.06
        return result

    def outline(op):
        weights = [x.index for x in op.inputs[1:] if op.kind == "FULLY_CONNECTED"]
        return op.kind, *weights, *((x.shape, x.quantization) for x in op.inputs + op.outputs)

    short, long = quantized(10), quantized(30)
    counts = Counter(outline(op) for op in ops_of(long)[:-1] if op.kind in ("FULLY_CONNECTED", "ADD", "MUL", "TANH"))
    assert set(counts.values()) == {30}
    assert compile_model(long.model).flash < 1.05 * compile_model(short.model).flash


def test_values_may_be_tiny():
    net = Net(8)
    graph = net.graph(net.dense(net.input, 4, "relu6", weights=1e-12 * net.weights(4, 8), bias=np.zeros(4)))
    samples = net.samples()
    assert error_of(quantize(graph, samples), graph, samples) < 0.03


def test_indices_and_class_numbers_stay_integers():
    net = Net(6)
    net.input.dtype = "int32"
    scores = net.dense(net.reshape(net.op("GATHER", net.weights(300, 4), net.input), 24), 3)
    best = net.op("ARG_MAX", scores, integers("axis", 1))
    best.dtype = "int64"
    graph, samples = net.graph(best), net.rng.integers(0, 300, (100, 6))
    result = quantize(graph, samples)
    assert {tensor.dtype for op in ops_of(result) for tensor in op.inputs} == {"int8", "int32"}
    assert np.mean(outputs_of(result.model, samples)[0] == outputs_of(graph, samples)[0]) > 0.95


def test_int16_activations_are_more_exact():
    net, graph = perceptron()
    samples = net.samples()
    narrow, wide = quantize(graph, samples), quantize(graph, samples, activations="int16", io="int16")
    assert {tensor.dtype for op in ops_of(wide) for tensor in op.outputs} == {"int16"}
    assert error_of(wide, graph, samples) < error_of(narrow, graph, samples) / 2


def test_an_operator_without_an_integer_form_stays_in_float():
    net = Net(8)
    graph = net.graph(net.dense(net.op("SIN", net.dense(net.input, 8), name="wave"), 2))
    result = quantize(graph, net.samples())
    assert [op.kind for op in ops_of(result)][1:-1] == ["DEQUANTIZE", "SIN", "QUANTIZE"]
    assert result.report.notes == ["left in float, for want of an integer form of SIN: wave"]


@pytest.mark.parametrize("fault", [-9999, 300, 1e30])
@pytest.mark.parametrize("squashed", [False, True])
def test_a_rare_outlier_is_mentioned_and_does_no_harm(fault, squashed):
    net = Net(8)
    logits = net.dense(net.dense(net.input, 16, "relu"), 4)
    graph, samples = net.graph(net.op("SOFTMAX", logits) if squashed else logits), net.samples(200)
    samples[17, 3] = fault
    result = quantize(graph, samples)
    assert error_of(result, graph, net.samples()) < 0.06
    assert f"1 of the 200 samples has an outlier, such as {fault:g}" in result.report.notes[0]


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_common_outliers_are_not_guessed_to_be_faults(share):
    net, graph = perceptron()
    samples = net.samples(200)
    samples[: int(200 * share), 3] = -9999
    with pytest.raises(CheckFailed, match="such as -9999"):
        quantize(graph, samples)
    result = quantize(graph, samples, io="float32")
    assert max(error_of(result, graph, part) for part in (samples, samples[100:])) < 0.06


def test_ordinary_data_has_no_outliers():
    rng = np.random.default_rng(0)
    sparse = rng.uniform(size=(500, 28, 28)) * (rng.uniform(size=(500, 28, 28)) < np.linspace(0, 0.3, 28))
    flags = np.column_stack([rng.normal(size=500), rng.uniform(size=500) < 0.01])
    for values in (rng.normal(size=(500, 1)), rng.laplace(size=(500, 50, 3)), sparse, flags):
        assert find_outliers([values], 500).count == 0


def weather():
    """A network that normalises raw readings of pressure, temperature and humidity itself."""
    net, means, deviations = Net(3), np.array([101_000, 20, 55]), np.array([800, 6, 20])
    normalised = net.op("MUL", net.op("SUB", net.input, means, name="centring"), 1 / deviations)
    return net.graph(net.dense(net.dense(normalised, 16, "relu"), 1)), net.samples(300) * deviations + means


def test_raw_units_are_normalised_before_they_are_quantized():
    graph, samples = weather()
    samples[5, 2] = -9999  # it lies within the range of the pressures' size, and only its own channel shows it
    result = quantize(graph, samples, io="float32")
    assert error_of(result, graph, samples[6:]) < 0.03
    assert [op.outputs[0].dtype for op in ops_of(result) if op.kind == "FULLY_CONNECTED"] == ["int8", "int8"]
    assert "in float32: centring" in result.report.notes[-1]


def test_the_layers_that_lose_most_are_widened_and_no_others():
    net = Net(8)
    weights = net.weights(8, 8)
    x = net.dense(net.dense(net.input, 8, name="first"), 8, name="offset", bias=np.full(8, 200))
    x = net.dense(x, 8, name="cancels", weights=weights, bias=-200 * weights.sum(axis=1))
    graph, samples = net.graph(net.dense(x, 3, name="last")), net.samples()
    plain, mended = quantize(graph, samples, strict=False), quantize(graph, samples)
    assert (plain.report.worst.name, error_of(plain, graph, samples) > 0.15) == ("offset", True)
    assert error_of(mended, graph, net.samples()) < 0.08
    assert [layer.dtype for layer in mended.report.layers] == ["int8", "int8", "int16", "int16", "int8"]
    assert "in int16: offset, cancels" in mended.report.notes[0]


def test_a_small_quantity_beside_a_large_one_counts_too():
    net = Net(4)
    graph = net.graph(net.dense(net.input, 2, weights=net.weights(2, 4) * [[1000], [1]]))
    samples = net.samples()
    with pytest.raises(CheckFailed, match="outputs vary too little for int8"):
        quantize(graph, samples)
    actual, expected = (outputs_of(m, samples)[0][:, 1] for m in (quantize(graph, samples, io="float32").model, graph))
    assert share_of_deviation(actual, expected) < 0.06


def test_what_cannot_be_quantized_is_refused():
    net, graph = perceptron()
    with pytest.raises(BadInput, match="quantized already"):
        quantize(read_model(quantize(graph, net.samples()).model).graph, net.samples())
    with pytest.raises(BadInput, match=r"as a \.keras or \.h5 file"):
        quantize(graph, net.samples(), tuning=Tuning(bits=4))
    net = Net(8)
    with pytest.raises(BadInput, match="layer logarithm gives NaN"):
        quantize(net.graph(net.dense(net.op("LOG", net.input, name="logarithm"), 2)), net.samples())


def arguments(folder, graph, samples):
    (folder / "float.tflite").write_bytes(write_model(graph))
    np.save(folder / "x.npy", samples)
    return ["quantize", str(folder / "float.tflite"), "--data", str(folder / "x.npy"), "-o", str(folder / "out.tflite")]


def test_the_report_says_what_its_figures_are(tmp_path):
    printed = CliRunner().invoke(main, [*arguments(tmp_path, *weather()), "--io", "float32"]).stdout
    assert "The table's errors come from only a few of them." in printed
    assert "weights of 8 bits." in printed
    assert "-0.0%" not in printed


def test_a_model_that_stays_ruined_is_not_written(tmp_path):
    command = arguments(tmp_path, *weather())
    refused = CliRunner().invoke(main, command)
    assert (refused.exit_code, (tmp_path / "out.tflite").exists()) == (1, False)
    assert "channels differ widely" in refused.stderr
    mended = CliRunner().invoke(main, [*command, "--io", "float32", "--json"])
    assert json.loads(mended.stdout)["outputs"][0]["error"] < 0.03


def test_the_command_needs_no_tensorflow_and_keeps_the_models_own_metadata(tmp_path):
    net, graph = perceptron()
    own = {"nnbake.labels": b'{"scores": ["a", "b", "c", "d"]}', "nnbake.state": b"reset"}
    graph.metadata = own | {"min_runtime_version": b"1.5.0"}
    script = "import sys; sys.modules.update(tensorflow=None, keras=None); from nnbake.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, *arguments(tmp_path, graph, net.samples())], check=True)
    assert read_model(tmp_path / "out.tflite").graph.metadata == own


@pytest.mark.parametrize("name", ["alarm_float16", "mlperf_kws_hybrid", "mnist_lstm_float"])
def test_published_files_of_each_precision_become_integers(name, shared):
    path = shared / f"models/float/{name}.tflite"
    shape = read_model(path).graph.inputs[0].shape[1:]
    result = quantize(path, np.random.default_rng(0).normal(size=(16, *shape)), strict=False)
    assert {tensor.dtype for op in ops_of(result) for tensor in op.outputs} == {"int8"}
    assert result.report.layers[1].error < 0.05


def test_the_error_that_is_reported_for_int16_convolutions_is_that_of_the_file():
    net = Net(6, 6, 3)
    graph, samples = net.graph(net.conv(net.op("RELU", net.conv(net.conv(net.input, 8))), 4)), net.samples()
    result = quantize(graph, samples, activations="int16", io="int16")
    assert result.report.outputs[0].error == pytest.approx(error_of(result, graph, samples), rel=0.01)
