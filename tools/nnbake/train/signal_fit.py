"""Choosing a front end's integers: its filters by design, its bases and scales from training windows."""

import math

import numpy as np

from nnbake.apps.activity.front_end import Constants, FrontEnd, Layout, Signal, arithmetic
from nnbake.apps.activity.front_end.description import MAX_TAPS, MULTIPLIER_BITS, TAP_BITS
from nnbake.common.errors import BadInput

_VALUES_TO_FIT_ON = 1 << 24  # beyond this, evenly spaced windows stand for the rest
_PERCENTILE_AT_FULL_SCALE = 99.9  # one knock against the sensor must not cost all other windows their precision


def design_taps(layout: Layout, signal: Signal) -> list[int]:
    """A Hamming low-pass that spans two periods of the cut-off, with a gain of exactly one."""
    from scipy.signal import firwin

    cutoff = layout.cutoff(signal)
    if cutoff is None:
        return []
    count = min(4 * math.ceil(max(layout.rate / cutoff, 4) / 2), MAX_TAPS)
    taps = np.rint(firwin(count, cutoff, fs=layout.rate) * (1 << TAP_BITS)).astype(int)
    taps[count // 2] += (1 << TAP_BITS) - taps.sum()
    return taps.tolist()


def fit_front_end(layout: Layout, stream: np.ndarray, starts: np.ndarray) -> FrontEnd:
    """Fit the bases and scales to the training windows, which begin at `starts` in the filtered stream."""
    if len(starts) < layout.components:
        raise BadInput(f"{layout.components} components need as many training windows; there are {len(starts)}")
    most = max(_VALUES_TO_FIT_ON // (layout.length * stream.shape[1]), layout.components, 1)
    windows = np.concatenate(list(arithmetic.window_batches(layout, stream, starts[:: max(1, len(starts) // most)])))
    constants = []
    for signal, columns in layout.columns():
        part = windows[:, columns]
        basis = _basis(signal, part, layout.components) if layout.components else b""
        unfitted = Constants(taps=design_taps(layout, signal), basis=basis, multipliers=[], shift=1)
        constants.append(_scaled(unfitted, arithmetic.unscaled(signal, unfitted, part)))
    return FrontEnd(layout=layout, constants=constants)


def untrained_front_end(layout: Layout) -> FrontEnd:
    """Make a front end of zeros, which has the size and the speed of a fitted one."""
    basis, multipliers = bytes(layout.components * layout.length), [1] * (layout.components or 1)
    constants = [
        Constants(taps=design_taps(layout, signal), basis=basis, multipliers=multipliers, shift=1)
        for signal in layout.signals
    ]
    return FrontEnd(layout=layout, constants=constants)


def _basis(signal: Signal, windows: np.ndarray, components: int) -> bytes:
    """The leading right singular vectors of all the channels' windows, stacked. Each is stretched to fill int8."""
    from sklearn.utils.extmath import randomized_svd

    rows = windows.reshape(-1, windows.shape[-1]).astype(np.float32)
    if signal.normalize != "none":
        rows -= rows.mean(axis=1, keepdims=True)
    if signal.normalize == "standardize":
        rows /= np.maximum(rows.std(axis=1, keepdims=True), 1e-3)
    _, _, vectors = randomized_svd(rows, components, n_oversamples=30, n_iter=4, random_state=0)
    return np.rint(vectors * (127 / np.abs(vectors).max(axis=1, keepdims=True))).astype(np.int8).tobytes()


def _scaled(constants: Constants, values: np.ndarray) -> Constants:
    """Give each component its own scale: the first are a hundred times the last, which one scale would erase."""
    magnitudes = np.abs(values).reshape(-1, values.shape[-1] if constants.basis else 1)
    largest = np.maximum(np.percentile(magnitudes, _PERCENTILE_AT_FULL_SCALE, axis=0), 1)
    gains = 127 / largest
    shift = MULTIPLIER_BITS - math.ceil(math.log2(gains.max()))
    multipliers = np.rint(gains * 2.0**shift).astype(int).tolist()
    return constants.model_copy(update={"multipliers": multipliers, "shift": shift})
