"""Models that are no .tflite files, on a board."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.boards import load_board
from nnbake.cli import main
from nnbake.pytest_plugin import OnBoard
from support.small_models import save_as_c_array, save_small_cnn, save_small_onnx


@pytest.mark.parametrize("command", [["validate", "--runs", "2"], ["bench"], ["flash", "--port", "virtual"]])
def test_the_commands_take_an_onnx_model_with_channels_last(command, tmp_path):
    model = str(save_small_onnx(tmp_path / "m.onnx"))
    report = [] if "flash" in command else ["--report", str(tmp_path / "m.html")]
    result = CliRunner().invoke(main, [*command, model, "--board", "cloudjam", "--channels-last", "--json", *report])
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)


def test_the_fixture_takes_each_kind_of_file_and_keeps_the_layout_that_was_asked_for(tmp_path):
    on_board, onnx = OnBoard(load_board("cloudjam"), "virtual"), save_small_onnx(tmp_path / "m.onnx")
    x = np.random.default_rng(0).normal(size=(1, 2, 5, 4))
    (first,) = on_board.load(onnx).run(x).outputs
    (last,) = on_board.load(onnx, channels_last=True).run(x.transpose(0, 2, 3, 1)).outputs
    np.testing.assert_allclose(first.transpose(0, 2, 3, 1), last, atol=1e-5)
    source = save_as_c_array(tmp_path / "m.cc", save_small_cnn(tmp_path / "m.tflite").read_bytes())
    assert on_board.validate(source, runs=2).exact
