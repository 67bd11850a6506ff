"""The layout of weights for the C loops, which sum several rows at once."""

import numpy as np

LANES = 4  # rows of weights that share each load of an input


def is_wide(weights: np.ndarray) -> bool:
    """Weights that had a zero point can lie beyond int8, though they still span at most 256 values."""
    return weights.dtype != np.int8 and bool(weights.min() < -128 or weights.max() > 127)


def byte_offset(weights: np.ndarray) -> int:
    """Return what the C loops must add to each stored int8 to get its weight."""
    return int(weights.min()) + 128 if is_wide(weights) else 0


def grouped(values: np.ndarray, rows: int) -> np.ndarray:
    """The first axis is split into groups. A short last group repeats its last row."""
    return values[np.minimum(np.arange(0, len(values), rows)[:, None] + np.arange(rows), len(values) - 1)]


def stepping_back(count: int, lanes: int) -> np.ndarray:
    """Return a row of channel numbers for each group. A short last group steps back to overlap the one before."""
    starts = np.minimum(np.arange(0, count, lanes), max(count - lanes, 0))
    return np.minimum(starts[:, None] + np.arange(lanes), count - 1)


def in_words(values: np.ndarray) -> np.ndarray:
    """Pack the last axis into int32 words, and fill up the last word with zeros."""
    spare = -values.shape[-1] % (4 // values.itemsize)
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, spare)])
    return np.ascontiguousarray(padded).view(np.int32)


def interleaved(matrix: np.ndarray, lanes: int = LANES) -> np.ndarray:
    """Each group of rows becomes a row of words, in which each column in turn has a byte for each of its rows."""
    groups = grouped(matrix.astype(np.int8), lanes)
    return in_words(groups.swapaxes(1, 2).reshape(len(groups), -1))


def sum_type(starts: np.ndarray, weights: np.ndarray, largest_input: int) -> str:
    """Return a signed type wherever the sums cannot overflow on the way, as GCC reorders and spills unsigned ones."""
    magnitudes = np.abs(weights.reshape(len(weights), -1).astype(np.int16)).sum(1, dtype=np.int64)
    return "int32_t" if (np.abs(starts) + magnitudes * largest_input).max() < 1 << 31 else "uint32_t"
