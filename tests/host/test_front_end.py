"""The front end's C equals its NumPy, and both do what the description says."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from nnbake.apps.activity.front_end import FrontEnd, Layout, Signal, arithmetic, c_files, cost, model_inputs
from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.common.files import write_files
from nnbake.common.paths import MODELS

pytest.importorskip("sklearn", reason="fitting a front end needs the train extra")
from nnbake.train.signal_fit import design_taps
from support.signals import fitted

STRICT = ["-std=c99", "-O1", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsanitize=undefined"]
TRAP = "-fsanitize-undefined-trap-on-error"
DRIVER = """
#include "net_frontend.h"
int state_size(void) { return sizeof(net_frontend); }
int feed(const int16_t *samples, int count, int8_t *inputs, int bytes)
{
    static net_frontend state;
    int windows = 0;
    net_frontend_reset(&state);
    for (int n = 0; n < count; n++)
        if (net_frontend_push(&state, samples + n * NET_FRONTEND_CHANNELS))
            net_frontend_window(&state, inputs + bytes * windows++);
    return windows;
}
"""


@st.composite
def layouts(draw):
    decimate, length = draw(st.sampled_from([1, 1, 2, 5])), draw(st.integers(6, 45))
    signals = []
    for _ in range(draw(st.integers(1, 2))):
        channels = draw(st.integers(1, 5))
        signals.append(
            Signal(
                channels=["*/ #error \\"] * channels,  # names are text, even in a comment
                range=1,
                lowpass=draw(st.sampled_from([None, 3, 9])),
                normalize=draw(st.sampled_from(["none", "center", "standardize"])),
            )
        )
    sizes = {"window": length * decimate, "hop": draw(st.integers(1, length)) * decimate, "decimate": decimate}
    return Layout(rate=100, components=draw(st.sampled_from([0, 1, 5])), signals=signals, **sizes)


def awkward_counts(layout):
    """Quiet, then constant, then as loud as int16 goes, then stuck at each end."""
    rng, shape = np.random.default_rng(0), (3 * layout.window, len(layout.channels))
    parts = [rng.normal(-900, 300, shape), rng.normal(5, 0.4, shape), np.full(shape, 7), rng.choice([-4e4, 4e4], shape)]
    return arithmetic.saturate(np.concatenate([*parts, np.full(shape, -4e4), np.full(shape, 4e4)]))


def assert_c_agrees(front_end, counts, folder):
    if not shutil.which("cc"):
        pytest.skip("needs a host C compiler")
    write_files(folder, c_files(front_end, "net") | {"driver.c": DRIVER})
    subprocess.run(["cc", *STRICT, TRAP, "-shared", "-fPIC", *folder.glob("*.c"), "-o", folder / "f.so"], check=True)
    library, expected = ctypes.CDLL(str(folder / "f.so")), model_inputs(front_end, counts)
    inputs = np.zeros((len(counts), *front_end.layout.output_shape), np.int8)
    windows = library.feed(np.ascontiguousarray(counts).ctypes, len(counts), inputs.ctypes, inputs[0].size)
    np.testing.assert_array_equal(inputs[:windows], expected)
    assert library.state_size() == cost(front_end).ram


@settings(max_examples=25)
@given(layouts())
def test_c_equals_numpy(tmp_path_factory, layout):
    counts = awkward_counts(layout)
    assert_c_agrees(fitted(layout, counts[: 6 * layout.window]), counts, tmp_path_factory.mktemp("c"))


def test_sums_of_the_longest_window_do_not_overflow(tmp_path):
    signals = [Signal(channels=["a"], range=1, normalize=way) for way in ("none", "standardize")]
    layout = Layout(rate=100, window=16384, hop=16384, components=2, signals=signals)
    counts = awkward_counts(layout)
    assert_c_agrees(fitted(layout, counts[-4 * layout.window :]), counts, tmp_path)


def test_generate_writes_the_front_end_beside_the_model(tmp_path):
    done = CliRunner().invoke(main, ["generate", str(MODELS / "har_best.tflite"), "-o", str(tmp_path), "--name", "har"])
    assert "har_frontend.c: " in done.output
    assert "int har_frontend_push(" in (tmp_path / "har_frontend.h").read_text()


def test_follows_the_float_pipeline():
    """Standardized windows times their leading singular vectors, up to each component's scale."""
    signal = Signal(channels=["a"], range=1, normalize="standardize")
    layout = Layout(rate=100, window=64, hop=8, components=4, signals=[signal])
    counts = arithmetic.saturate(np.cumsum(np.random.default_rng(0).normal(0, 100, (4000, 1)), axis=0))
    windows = np.lib.stride_tricks.sliding_window_view(counts[:, 0].astype(float), 64)[::8]
    windows = (windows - windows.mean(axis=1, keepdims=True)) / windows.std(axis=1, keepdims=True)
    expected = windows @ np.linalg.svd(windows, full_matrices=False)[2][:4].T
    inputs = model_inputs(fitted(layout, counts), counts)[:, :, 0]
    for component in range(4):
        assert abs(np.corrcoef(inputs[:, component], expected[:, component])[0, 1]) > 0.999
        assert np.abs(inputs[:, component]).max() == 127  # the faint ones too fill int8


def test_the_lowpass_hides_an_earlier_one_at_15_hz():
    from scipy.signal import butter, filtfilt

    layout = Layout(rate=256, window=256, hop=256, signals=[Signal(channels=["ppg"], range=1, lowpass=8)])
    raw = np.random.default_rng(0).normal(0, 3000, (20_000, 1))
    earlier = filtfilt(*butter(2, 15, fs=256), raw, axis=0)
    taps = [design_taps(layout, layout.signals[0])]
    plain, twice = (
        arithmetic.filtered(layout, taps, arithmetic.saturate(each))[200:].astype(float) for each in (raw, earlier)
    )
    assert np.std(raw - earlier) > 0.9 * np.std(raw)
    assert np.std(plain - twice) < 0.05 * np.std(plain)


@given(st.data())
def test_a_damaged_description_is_refused_or_usable(data):
    layout = Layout(rate=100, window=8, hop=4, components=2, signals=[Signal(channels=["a"], range=1, lowpass=40)])
    counts = awkward_counts(layout)
    ((key, stored),) = fitted(layout, counts).metadata().items()
    place = data.draw(st.integers(0, len(stored) - 1))
    damaged = stored[:place] + data.draw(st.sampled_from([b"", b"0", b"9", b"-", b"99999", b'"'])) + stored[place + 1 :]
    try:
        front_end = FrontEnd.of_model({key: damaged})
    except BadInput as error:
        assert "front end" in str(error)
    else:
        assert model_inputs(front_end, counts).shape[1:] == front_end.layout.output_shape
