"""The front end's arithmetic in NumPy: the same integers as frontend.c.j2, a whole recording at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nnbake.apps.activity.front_end.description import FULL_SCALE, TAP_BITS, Constants, FrontEnd, Layout, Signal

_VALUES_AT_ONCE = 1 << 21


def to_counts(layout: Layout, values: np.ndarray) -> np.ndarray:
    """Samples in the recordings' units, (samples, channels), as the int16 that the front end takes."""
    ranges = np.array([signal.range for signal in layout.signals for _ in signal.channels])
    return saturate(np.rint(values * (FULL_SCALE / ranges)))


def model_inputs(front_end: FrontEnd, counts: np.ndarray) -> np.ndarray:
    """Return the model's input for every whole window of a recording, as int8 (windows, *output_shape)."""
    layout = front_end.layout
    starts = window_starts(layout, len(counts))
    if not len(starts):
        return np.empty((0, *layout.output_shape), np.int8)
    stream = filtered(layout, [each.taps for each in front_end.constants], counts)
    return np.concatenate([features(front_end, windows) for windows in window_batches(layout, stream, starts)])


def window_starts(layout: Layout, samples: int) -> np.ndarray:
    """Where each window of a recording starts in its filtered stream."""
    return np.arange(0, samples - layout.window + 1, layout.hop) // layout.decimate


def window_batches(layout: Layout, stream: np.ndarray, starts: np.ndarray) -> Iterator[np.ndarray]:
    """Yield arrays of (windows, channels, length), small enough that overlap does not multiply the memory."""
    step = max(1, _VALUES_AT_ONCE // (layout.length * stream.shape[1]))
    for first in range(0, len(starts), step):
        yield sliding_window_view(stream, layout.length, axis=0)[starts[first : first + step]]


def filtered(layout: Layout, taps: Sequence[Sequence[int]], counts: np.ndarray) -> np.ndarray:
    """Low-pass and decimate. The time before a recording counts as its first sample, held."""
    columns = []
    each_channel = [fir for signal, fir in zip(layout.signals, taps, strict=True) for _ in signal.channels]
    for column, fir in zip(counts.T, each_channel, strict=True):
        if fir:
            held = np.pad(column.astype(float), (len(fir) - 1, 0), mode="edge")  # exact: the sums stay below 2^31
            column = saturate(_rounded_shift(np.correlate(held, fir).astype(np.int64), TAP_BITS))
        columns.append(column[layout.decimate - 1 :: layout.decimate])
    return np.stack(columns, axis=1)


def features(front_end: FrontEnd, windows: np.ndarray) -> np.ndarray:
    """Turn filtered windows, (windows, channels, length), into the model's int8 inputs."""
    results = []
    for (signal, columns), constants in zip(front_end.layout.columns(), front_end.constants, strict=True):
        values = _rounded_shift(
            unscaled(signal, constants, windows[:, columns]) * constants.multipliers, constants.shift
        )
        results.append(np.clip(values, -127, 127).astype(np.int8))
    return np.concatenate(results, axis=1).transpose(0, 2, 1)


def unscaled(signal: Signal, constants: Constants, windows: np.ndarray) -> np.ndarray:
    """One signal's windows, normalized and projected. Standardized values have 8 fractional bits."""
    windows, length = windows.astype(np.int64), windows.shape[-1]
    if signal.normalize != "none":
        windows = windows - (windows.sum(axis=-1, keepdims=True) + length // 2) // length
    values = windows
    if constants.basis:
        values = (windows.astype(float) @ constants.rows(length).T.astype(float)).astype(np.int64)  # below 2^53: exact
    if signal.normalize == "standardize":
        variances = np.square(windows).sum(axis=-1, keepdims=True) * 256 // length
        sixteenths = np.sqrt(variances).astype(np.int64)  # below 2^52, a double gives the whole part exactly
        values = _rounded_shift(values * (0xFFFF_FFFF // np.maximum(sixteenths, 1)), 20)
    return values


def saturate(values: np.ndarray) -> np.ndarray:
    return np.clip(values, -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def _rounded_shift(values: np.ndarray, bits: int) -> np.ndarray:
    return (values + (1 << (bits - 1))) >> bits
