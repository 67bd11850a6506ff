"""--hop through the commands, the runner and the Python API."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.device import deploy, validate
from nnbake.device.feeding import Feeder
from nnbake.ir.stream import Stream
from nnbake.reference import run_reference
from nnbake.tflite import write_model
from support.own_firmware import host_firmware, on_a_port
from synthetic import Builder
from synthetic.variables import streaming

ROWS = 24


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its pool has a stride of 3, so only hops that are multiples of that let the later layers reuse rows."""
    b = Builder(0)
    x = b.conv(b.pool(b.conv(b.input((1, ROWS, 2, 3)), 4), "max", (3, 1)), 32, (2, 2), padding="valid")
    path = tmp_path_factory.mktemp("streams") / "window.tflite"
    path.write_bytes(write_model(b.graph(b.mean(x))))
    return path


def figures(*words):
    result = CliRunner().invoke(main, [*map(str, words), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_analyze_names_better_hops_and_bench_bears_out_its_figures(model):
    poor, good = (figures("analyze", model, "--hop", hop) for hop in (4, 3))
    assert poor["better_hops"][0] == {"hop": 3, "cycles": good["cycles"]}
    assert good["better_hops"] == []
    timed = figures("bench", model, "--hop", 3, "--core", "cortex-m4")
    assert timed["hop"] == 3
    assert timed["cycles"] / 3 < timed["longest_push"] < timed["cycles"]
    for figure in ("cycles", "longest_push"):
        assert timed[figure] == pytest.approx(good[figure], rel=0.3)
    assert timed["stack"] <= good["stack"]


def test_the_reports_explain_the_kernels_that_are_no_layers(model):
    validated, timed = (
        CliRunner().invoke(main, [command, str(model), "--hop", "3", "--core", "cortex-m4", "--runs", "1"]).stdout
        for command in ("validate", "bench")
    )
    assert "The other kernels write no whole tensor" in validated
    assert "`keep rows` moves" in timed
    assert "the longest of a hop's 3 pushes" in timed


def test_validate_finds_the_hop_of_the_users_own_firmware(model, tmp_path):
    with on_a_port(host_firmware(model, tmp_path, hop=3)) as port:
        result = validate(model, port=port, runs=2)
        assert result.exact
        assert result.as_dict()["hop"] == 3
        with pytest.raises(CheckFailed, match="--hop 3"):
            validate(model, port=port, hop=6)


def test_rows_and_windows_from_python(model, tmp_path):
    stateful = tmp_path / "stateful.tflite"
    stateful.write_bytes(write_model(streaming(0, fresh=4)))
    signal = np.random.default_rng(0).integers(-128, 128, (ROWS + 9, 2, 3), np.int8)
    windows = [signal[None, start : start + ROWS] for start in (0, 3, 6, 9, 1)]
    expected = [run.outputs[0].tolist() for run in run_reference(model.read_bytes(), [[each] for each in windows])]
    with deploy([model, stateful], "cloudjam", hop=3) as device:
        pushed = device.model(model)
        runs = [pushed.push(row) for row in signal[: ROWS + 6]]
        assert [number for number, run in enumerate(runs, 1) if run] == [ROWS, ROWS + 3, ROWS + 6]
        runs = [*filter(None, runs), *map(pushed.run, windows[3:])]
        assert [run.outputs[0].tolist() for run in runs] == expected
        assert all(0 < run.longest_push < run.cycles for run in runs)

        remembering = device.model(stateful)
        remembering.run(signal[:4].reshape(1, 4, 1, 6))
        with pytest.raises(BadInput, match="moved on by the hop"):
            remembering.run(signal[:4].reshape(1, 4, 1, 6))
        assert pushed.run(signal[None, 1 : 1 + ROWS]).outputs[0].tolist() == expected[-1]


def test_a_float_that_rounds_the_other_way_in_a_reused_row_is_no_mismatch(tmp_path):
    """Some sines fall beside a tie, and the steep layer after them differs widely in every window that holds them."""
    b = Builder(0)
    x = b.dequantize(b.quantize(b.op("SIN", b.input((1, 12, 1, 100), "float32")), "int16"))
    b.op("SIN", b.op("MUL", b.pool(x, "max", (3, 1), (1, 1), padding="same"), b.constant(1000, "float32")))
    path = tmp_path / "mixed.tflite"
    path.write_bytes(write_model(b.graph()))
    result = validate(path, core="cortex-m4", hop=2, runs=3, save=tmp_path / "run.npz")
    result.check()
    run = np.load(tmp_path / "run.npz")
    plain = np.stack([each.outputs[0] for each in run_reference(path.read_bytes(), zip(run["input_0"]))])
    assert np.abs(run["output_0"] - plain).max() > 0.01


def test_a_push_that_returns_the_wrong_thing_is_reported():
    class AlwaysReady:
        def write(self, index, data):
            pass

        def read(self, index, size):
            return b"\1"

    with pytest.raises(CheckFailed, match="push number 1 returned 1, and must return 0"):
        Feeder(AlwaysReady(), Stream(rows=2, row_bytes=1, hop=1), outputs=1).push(b"\0", lambda: None)
