"""`validate` and `bench`, on the board that --board and --port choose."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake import reference
from nnbake.apps import runner
from nnbake.boards import board_names
from nnbake.cli import main
from nnbake.common import paths
from nnbake.compiler import compile_model
from nnbake.device import failures, validate
from nnbake.ir import Quantization
from nnbake.pytest_plugin import UnexercisedWarning
from nnbake.tflite import read_model, write_model
from support.small_models import biased_dense
from synthetic import Builder, in_float

LSTM, CNN = paths.MODELS / "har_tiny.tflite", paths.MODELS / "ucagenet.tflite"


def saved(folder, name, builder):
    path = folder / f"{name}.tflite"
    path.write_bytes(write_model(builder.graph()))
    return path


@pytest.fixture(scope="module")
def cnn(tmp_path_factory):
    b = Builder(1)
    x = b.conv(b.input((1, 12, 12, 3)), 6, activation="relu")
    x = b.pool(b.conv(x, 8, activation="relu"), "max")
    b.dense(b.reshape(x, (1, x.size)), 3)
    return saved(tmp_path_factory.mktemp("models"), "[bold]cnn", b)


@pytest.fixture(scope="module")
def streaming(tmp_path_factory):
    b = Builder(2)
    b.lstm(b.input((1, 1, 5)), 9)
    return saved(tmp_path_factory.mktemp("models"), "streaming", b)


@pytest.fixture
def nnbake(on_board):
    def run(command, *arguments):
        where = ["--board", on_board.board.path, "--port", on_board.port]
        return CliRunner().invoke(main, [command, *map(str, [*arguments, *where])], catch_exceptions=False)

    return run


def miscompile(monkeypatch, change):
    """Have the generated code differ from the model that the interpreter is given."""

    def faulty(model, options):
        return replace(change(model.data, options), model=model.data)

    monkeypatch.setattr(runner, "compile_beside_front_end", faulty)


def with_one_weight_corrupted(layer):
    def compile_corrupted(data, options):
        graph = read_model(data).graph
        weights = graph.ops[layer].inputs[1]
        weights.data = weights.data.copy()
        weights.data.flat[40] ^= 0x40
        return compile_model(write_model(graph), options)

    return compile_corrupted


@pytest.mark.parametrize("model", [LSTM, CNN], ids=["lstm", "cnn"])
def test_shipped_models_are_exact(on_board, model):
    assert on_board.validate(model).compared_steps > 1


@pytest.mark.parametrize("board", board_names())
def test_an_lstm_and_a_cnn_are_exact_on_every_virtual_board(board, cnn, streaming):
    for model in (cnn, streaming):
        validate(model, board, runs=5).check()


def test_a_corrupted_weight_is_caught_at_its_layer(nnbake, cnn, monkeypatch):
    miscompile(monkeypatch, with_one_weight_corrupted(0))
    result = nnbake("validate", cnn, "--json")
    mismatch = json.loads(result.stdout)["failure"]["mismatch"]
    assert result.exit_code == 1
    assert mismatch["where"].startswith("layer 0 (")
    assert mismatch["element"][-1] == 40 // 27  # the channel of that weight
    assert f"gives {mismatch['actual']} and {reference.NAME} gives {mismatch['expected']}" in result.stderr


def test_a_corrupted_weight_inside_a_fused_kernel_is_traced_to_its_layer(on_board, tmp_path, monkeypatch):
    b = Builder(3)
    b.pool(b.conv(b.conv(b.input((1, 12, 12, 3)), 1), 48, 1), "max")  # the last two get fused
    miscompile(monkeypatch, with_one_weight_corrupted(1))
    failure = validate(saved(tmp_path, "fused", b), on_board.board, on_board.port).failure
    assert failure.mismatch.where.startswith("layer 1+2 (")
    assert "the first wrong layer is layer 1 (CONV_2D)" in failure.unfused


@pytest.mark.parametrize(
    ("function", "run"),
    [("model0_run", 0), ("model0_reset", 7)],
    ids=["the run that ships does nothing", "reset works only once"],
)
def test_faults_outside_the_observed_run_are_caught(on_board, streaming, monkeypatch, function, run):
    only_first_reset = "static int calls; if (!calls++) sound(arena);" if run else "(void)arena;"

    def broken(data, options):
        compiled = compile_model(data, options)
        source = f'#include "model0.h"\n#define {function} sound\n{compiled.files["model0.c"]}\n#undef {function}\n'
        source += f"void {function}(void *arena) {{ {only_first_reset} }}\n"
        return replace(compiled, files=compiled.files | {"model0.c": source})

    miscompile(monkeypatch, broken)
    assert validate(streaming, on_board.board, on_board.port, runs=8).failure.run == run


@pytest.mark.parametrize(("state", "stateful"), [("auto", True), ("reset", False)])
def test_state_is_checked_as_asked(on_board, streaming, state, stateful):
    assert on_board.validate(streaming, state=state).compiled.stateful == stateful


def test_data_gives_accuracy_from_the_boards_outputs_and_is_saved(nnbake, cnn, tmp_path):
    inputs = [values[0] for values in reference.sample_inputs(read_model(cnn).graph, 10, seed=5)]
    outputs = np.stack([run.outputs[0] for run in reference.run_reference(cnn.read_bytes(), zip(inputs))])
    labels = outputs[:, 0].argmax(axis=1)
    labels[:3] = (labels[:3] + 1) % 3
    np.savetxt(tmp_path / "data.csv", np.c_[np.reshape(inputs, (10, -1)), labels], "%d", ",")

    data = ["--data", tmp_path / "data.csv", "--values", "quantized"]
    result = nnbake("validate", cnn, *data, "--save", tmp_path / "run.npz", "--runs", 1)
    assert result.exit_code == 0
    assert all(text in result.stdout for text in ("[bold]cnn.tflite", "Accuracy 70.00%", reference.NAME))
    np.testing.assert_array_equal(np.load(tmp_path / "run.npz")["output_0"], outputs)


def test_a_fault_behind_outputs_that_plain_patterns_leave_constant_is_caught(on_board, tmp_path, monkeypatch):
    path = tmp_path / "biased.tflite"
    path.write_bytes(biased_dense(0.5))
    assert on_board.validate(path).unexercised == []

    def with_another_scale(data, options):
        graph = read_model(data).graph
        graph.outputs[0].quantization = Quantization.of(graph.outputs[0].scale * 2, -128)
        return compile_model(write_model(graph), options)

    miscompile(monkeypatch, with_another_scale)
    assert not validate(path, on_board.board, on_board.port).exact


@pytest.fixture(scope="module")
def float_cnn(cnn):
    path = cnn.with_name("float.tflite")
    path.write_bytes(write_model(in_float(read_model(cnn).graph)))
    return path


def test_a_float_model_is_close_and_never_exact(nnbake, float_cnn, tmp_path):
    result = nnbake("validate", float_cnn, "--report", tmp_path / "float.html")
    for text in (result.stdout, (tmp_path / "float.html").read_text()):
        assert "Close: " in text and "largest error" in text and "Exact" not in text
    figures = json.loads(nnbake("validate", float_cnn, "--json").stdout)
    assert (figures["passed"], figures["exact"]) == (True, False) and figures["largest_error"] < 1e-5


@pytest.mark.parametrize("layer", [0, 1, 4])
def test_one_float_weight_that_is_off_by_a_twentieth_is_caught(on_board, float_cnn, layer, monkeypatch):
    def with_another_weight(data, options):
        graph = read_model(data).graph
        weights = graph.ops[layer].inputs[1]
        weights.data = weights.data.copy()
        weights.data.flat[np.abs(weights.data).argmax()] *= 1.05
        return compile_model(write_model(graph), options)

    miscompile(monkeypatch, with_another_weight)
    assert f"layer {layer} " in validate(float_cnn, on_board.board, on_board.port).failure.mismatch.where


def test_the_mean_of_centred_values_is_only_rounding_and_no_mismatch(on_board, tmp_path):
    b = Builder(0)
    x, axis = b.op("SIN", b.input((1, 4, 50), "float32")), b.constant([2])
    centred = b.op("SUB", x, b.op("MEAN", x, axis, keep_dims=True))
    b.op("SUB", centred, b.op("SQUARE", b.op("MEAN", centred, axis, keep_dims=True)))
    assert on_board.validate(saved(tmp_path, "centred", b)).largest_error > 0


def test_amplified_rounding_is_named_and_no_mismatch(nnbake, tmp_path):
    b = Builder(0)
    b.op("SIN", b.op("MUL", b.op("TANH", b.input((1, 200), "float32")), b.constant(30_000, "float32")))
    result = nnbake("validate", saved(tmp_path, "steep", b))
    assert result.exit_code == 0 and "The model amplifies rounding errors on" in result.stdout


def test_a_float_that_rounds_the_other_way_is_no_mismatch(on_board, tmp_path):
    """With a fine scale, some of the many sines fall beside a tie. The steep layer after them then differs widely."""
    b = Builder(0)
    x = b.quantize(b.op("SIN", b.input((1, 2000), "float32")), "int16")
    b.op("SIN", b.op("MUL", b.dequantize(x), b.constant(1000, "float32")))
    path = saved(tmp_path, "mixed", b)
    result = on_board.validate(path, runs=10, save=tmp_path / "run.npz")
    run = np.load(tmp_path / "run.npz")
    plain = np.stack([each.outputs[0] for each in reference.run_reference(path.read_bytes(), zip(run["input_0"]))])
    assert result.passed and np.abs(run["output_0"] - plain).max() > 100 * reference.TOLERANCE


def test_every_verdict_names_a_layer_that_no_input_moves(nnbake, on_board, tmp_path):
    path, page = tmp_path / "stuck.tflite", tmp_path / "stuck.html"
    path.write_bytes(biased_dense(1.1))
    gap = "Not exercised by any input tried: layer 0 (FULLY_CONNECTED) never changed"
    result = nnbake("validate", path, "--report", page)
    assert result.exit_code == 0
    for text in (result.stdout, page.read_text()):
        assert gap in text and "Exact on these inputs, but 1 layer was not exercised:" in text and "Exact:" not in text
    found = json.loads(nnbake("validate", path, "--json").stdout)
    assert found["unexercised"] == [{"layer": 0, "kind": "FULLY_CONNECTED", "reason": "constant", "is_output": True}]
    assert found["unexercised_by_data"] is None
    with pytest.warns(UnexercisedWarning, match=re.escape(f"stuck.tflite: {gap}")):
        assert [each.layer for each in on_board.validate(path).unexercised] == [0]


def test_one_of_each_is_not_written_in_the_plural(nnbake, tmp_path):
    path, data = tmp_path / "dense.tflite", tmp_path / "sample.npy"
    path.write_bytes(biased_dense(0.5))
    np.save(data, np.zeros((1, 512), np.int8))
    text = nnbake("validate", path, "--data", data).stdout
    assert "the one kernel," in text and "on 1 sample of data" in text
    assert "1 layer in 1 kernel," in CliRunner().invoke(main, ["analyze", str(path)]).stdout


def test_the_verdict_says_what_the_data_left_unexercised(nnbake, tmp_path):
    path, data = tmp_path / "biased.tflite", tmp_path / "noise.npy"
    path.write_bytes(biased_dense(0.5))
    np.save(data, np.random.default_rng(0).integers(-128, 128, (5, 512), np.int8))
    *_, gap, verdict = nnbake("validate", path, "--data", data).stdout.splitlines()
    assert gap.startswith("Not exercised by the data: layer 0 (FULLY_CONNECTED) never changed")
    assert verdict == f"Exact: every byte equals {reference.NAME}."
    found = json.loads(nnbake("validate", path, "--data", data, "--json").stdout)
    assert (found["unexercised"], [each["layer"] for each in found["unexercised_by_data"]]) == ([], [0])


def test_data_can_exercise_what_the_search_could_not(on_board, tmp_path, monkeypatch):
    monkeypatch.setattr("nnbake.reference.search.Search.run", lambda *_: [])
    path, data = tmp_path / "biased.tflite", tmp_path / "aimed.npy"
    path.write_bytes(biased_dense(0.5))
    signs = np.sign(read_model(path).graph.ops[0].inputs[1].values[0])
    np.save(data, np.outer([0, 65], signs).astype(np.int8))
    assert [each.reason for each in validate(path, on_board.board, on_board.port).unexercised] == ["saturated"]
    result = validate(path, on_board.board, on_board.port, data=data)
    assert result.unexercised == result.unexercised_by_data == []


def test_sequences_that_the_search_adds_run_from_cleared_state_on_the_board(on_board, streaming):
    assert on_board.validate(streaming, runs=1).runs == 17


def test_several_models_share_one_image(on_board, cnn, streaming):
    device = on_board.deploy(cnn, streaming)
    assert list(device.models) == ["[bold]cnn", "streaming"]
    for path in (cnn, streaming):
        inputs = reference.sample_inputs(read_model(path).graph, 3)
        for values, expected in zip(inputs, reference.run_reference(path.read_bytes(), inputs), strict=True):
            np.testing.assert_array_equal(device.model(path).run(*values).outputs, expected.outputs)
    with pytest.raises(failures.StaleFirmware):
        device.model(LSTM)


def test_bench_adds_up(nnbake, on_board, cnn):
    figures = json.loads(nnbake("bench", cnn, "--json").stdout)
    kernels = figures["kernels"]
    assert sum(kernel["cycles"] for kernel in kernels) == pytest.approx(figures["cycles"], rel=0.1)
    assert figures["macs"] == sum(kernel["macs"] for kernel in kernels) < 2 * figures["cycles"]
    assert figures["ram"] == figures["arena"] + figures["stack"] > figures["arena"]
    assert 1000 < figures["flash"] < figures["image"]["flash"]
    if figures["counts"] != "instructions":
        assert figures["milliseconds"] == pytest.approx(1000 * figures["cycles"] / figures["clock_hz"])
    if figures["counts"] != "instructions" and on_board.board.power:
        milliwatts = on_board.board.power.ua_per_mhz * figures["clock_hz"] / 1e9 * 3.3
        assert figures["energy_estimate"]["microjoules"] == pytest.approx(milliwatts * figures["milliseconds"])


@pytest.mark.parametrize("board", ["cloudjam", "nucleo_h743"])
def test_a_virtual_boards_figures_are_labelled(cnn, board):
    text = CliRunner().invoke(main, ["bench", str(cnn), "--board", board], catch_exceptions=False).stdout
    assert text.startswith("Using a virtual")
    assert all(words in text for words in ("modelled cycles", "ms, modelled", "an estimate"))
    assert "instructions" not in text


def test_a_request_for_a_real_board_never_falls_back_to_a_virtual_one(cnn, monkeypatch):
    monkeypatch.setattr("serial.tools.list_ports.comports", list)
    result = CliRunner().invoke(main, ["validate", str(cnn), "--board", "cloudjam", "--port", "auto"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "no probe found" in result.stderr
