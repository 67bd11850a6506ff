"""A board's cycles against its twin's, for the same image and inputs. conftest.py makes a report of them."""

import pytest

from nnbake.common.paths import MODELS
from nnbake.device import bench
from nnbake.report.analysis import analyze
from nnbake.tflite import write_model
from support.cycle_report import comparison
from synthetic import Builder, in_float

TOLERANCE = 0.2  # A wider gap means a fault in the timing model, or a chip that is not set up as its twin is.


def dense():
    """Its weights are read once each, so its time is that of flash."""
    b = Builder(0)
    b.dense(b.input((1, 256)), 64)
    return write_model(b.graph())


def float_convolution():
    b = Builder(0)
    b.conv(b.input((1, 8, 8, 8)), 8, activation="relu")
    return write_model(in_float(b.graph()))


def lstm():
    b = Builder(0)
    b.lstm(b.input((1, 10, 8)), 24)
    return write_model(b.graph())


def separable_cnn():
    return (MODELS / "ucagenet.tflite").read_bytes()


@pytest.mark.parametrize("make", [dense, float_convolution, lstm, separable_cnn])
def test_the_boards_cycles_are_near_the_modelled_ones(on_board, make, tmp_path, request):
    model = tmp_path / f"{make.__name__}.tflite"
    model.write_bytes(make())
    if misfit := analyze(model, on_board.board).misfit:
        pytest.skip(misfit)
    counted, modelled = bench(model, on_board.board, on_board.port), bench(model, on_board.board, "virtual")
    request.node.user_properties.append(("cycles", comparison(make.__name__, counted, modelled)))
    assert counted.cycles == pytest.approx(modelled.cycles, rel=TOLERANCE)
