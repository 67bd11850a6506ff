"""Inputs and signals as pictures and SVG paths."""

import io
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 1000, 100  # of the box that paths are drawn in
_MOST_TRACES = 6


def picture_png(seen: np.ndarray) -> bytes:
    """An input of shape (1, height, width, 1 or 3), pixel for pixel. Bytes keep their levels; others are stretched."""
    levels = seen[0].astype(int) - np.iinfo(seen.dtype).min if seen.itemsize == 1 else 255 * _stretched(seen[0])
    file = io.BytesIO()
    Image.fromarray(levels.astype(np.uint8).squeeze()).save(file, "PNG", compress_level=1)
    return file.getvalue()


def input_traces(seen: np.ndarray) -> list[str]:
    """A line for each of a few channels, or else all the values as one."""
    seen = np.atleast_1d(seen.squeeze())
    values = seen if seen.ndim == 2 and seen.shape[1] <= _MOST_TRACES else seen.reshape(-1, 1)
    return traces(values, np.linspace(0, 1, len(values)))


def traces(values: np.ndarray, across: np.ndarray, breaks: Iterable[int] = ()) -> list[str]:
    """A path for each column, on one scale. `across` places each row from 0 to 1, and the pen lifts at the `breaks`."""
    heights = HEIGHT * (0.97 - 0.94 * _stretched(values))
    paths = [""] * values.shape[1]
    for start, stop in pairwise([0, *breaks, len(values)]):
        left, right = WIDTH * across[start], WIDTH * across[stop - 1]
        part = _thinned(heights[start:stop], pairs=1 + int(right - left) // 2)
        places = np.linspace(left, right, len(part))
        for number, column in enumerate(part.T):
            paths[number] += "M" + " ".join(f"{x:.0f},{y:.1f}" for x, y in zip(places, column, strict=True))
    return paths


def _thinned(values: np.ndarray, pairs: int) -> np.ndarray:
    """Of more rows than can be drawn, keep the least and the greatest of each stretch."""
    if len(values) <= 2 * pairs:
        return values
    starts = np.arange(pairs) * len(values) // pairs
    extremes = [np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)]
    return np.stack(extremes, axis=1).reshape(2 * pairs, -1)


def _stretched(values: np.ndarray) -> np.ndarray:
    values = values.astype(float)
    return (values - values.min()) / (np.ptp(values) or 1)
