"""`validate` and `analyze` measure a regression against its targets."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.data.samples import read_for_model
from nnbake.ir import Quantization
from nnbake.tflite import write_model
from synthetic import Builder

X = np.array([[1, 2], [3.5, 4], [-5, 1], [0, 7], [2, 2]])
SUMS = X.sum(axis=1)


def adder(outputs=1, sigmoid=False):
    """Each output is the sum of the two inputs, exactly."""
    b, halves = Builder(0), Quantization.of(0.5)
    weights = b.constant(np.ones((outputs, 2)), "int8", Quantization.of(1))
    y = b.op("FULLY_CONNECTED", b.input((1, 2), quantization=halves), weights, quantization=halves)
    if sigmoid:
        b.op("LOGISTIC", y, quantization=Quantization.of(1 / 256, -128))
    return b.graph()


@pytest.mark.parametrize("command", [["analyze"], ["validate", "--board", "cloudjam", "--runs", "1"]])
def test_the_mean_and_worst_error_are_reported(command, tmp_path):
    (tmp_path / "m.tflite").write_bytes(write_model(adder()))
    np.savez(tmp_path / "d.npz", x=X, y=SUMS + np.array([0.25, np.nan, 0, -1.5, 0.25]))
    arguments = [*command, str(tmp_path / "m.tflite"), "--data", str(tmp_path / "d.npz")]
    figures = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    assert figures["scores"] is None
    assert figures["errors"].items() >= {"samples": 4, "mean_error": 0.5, "worst_error": 1.5, "worst_sample": 3}.items()
    assert "Mean error 0.5, worst 1.5 (sample 3)" in CliRunner().invoke(main, arguments).stdout


@pytest.mark.parametrize(
    ("graph", "y", "regression"),
    [
        (adder(), [3, 7, -4, 7, 4], True),
        (adder(), [0, 1, 1, -1, 0], False),
        (adder(sigmoid=True), [1, 2, 1, 1, 2], False),
        (adder(2), [[3, 1], [7, 0], [-4, 0], [7, 1], [4, 4]], True),
        (adder(2), [[0, 1], [1, 0], [1, 0], [0, 1], [1, 0]], False),
        (adder(3), [0, 2, 1, 1, 0], False),
    ],
)
def test_whole_numbers_are_targets_where_they_cannot_be_classes(graph, y, regression, tmp_path):
    np.savez(tmp_path / "d.npz", x=X, y=y)
    samples = read_for_model(tmp_path / "d.npz", graph)
    assert (samples.labels is None, samples.targets is None) == (regression, not regression)


def test_a_csv_file_has_the_target_last_or_under_its_heading(tmp_path):
    def read(header, *columns):
        np.savetxt(tmp_path / "d.csv", np.column_stack(columns), "%g", ",", header=header, comments="")
        return read_for_model(tmp_path / "d.csv", adder())

    for samples in (read("", X, SUMS), read("a,b,sum", X, SUMS), read("Target,a,b", SUMS, X)):
        assert np.array_equal(samples.targets[:, 0], SUMS)
        assert np.array_equal(samples.inputs[0][:, 0], 2 * X)
    for doubtful in (("sum,x1,x2", SUMS, X + 0.25), ("", np.arange(5) / 10, X + 0.25)):
        with pytest.raises(BadInput, match="either the first or the last column"):
            read(*doubtful)
