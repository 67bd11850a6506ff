"""Rounding weights so that their errors cancel in the layer's sums.

Neighbouring inputs tend to rise and fall together. So the weights are rounded one input at a time, and what each one
loses is made up for by those still to come, as far as the samples show their inputs to be alike. This is the method
known as GPTQ. It changes nothing but the weights' values, so it costs nothing on the chip.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.arithmetic import ceil_div
from nnbake.quantize.weights import has_few_values, in_steps, symmetric

_BLOCK = 64  # inputs whose errors may cancel each other; the time for each weight grows with it
# The inputs are taken to hold this much unrelated noise, as a share of their power, so that new samples gain too.
_DAMPING = 0.01
_LARGEST = 127


class Rounder:
    """It keeps its results, as every attempt at a plan asks for the same."""

    def __init__(self, patches: Mapping[Tensor, np.ndarray]) -> None:
        self._patches = patches  # for each tensor of weights, rows of what it is multiplied with
        self._rounded: dict[tuple[Tensor, bytes], Tensor] = {}

    def int8(self, weights: Tensor, scales: np.ndarray, axis: int = 0) -> Tensor:
        """The outputs lie along `axis`, which is the last for a depthwise convolution, and otherwise the first."""
        key = weights, scales.tobytes()
        if key not in self._rounded:
            result = symmetric(weights.name, weights.values, "int8", scales, axis)
            if weights in self._patches and not has_few_values(result.values):
                steps = in_steps(weights.values, scales, axis)
                result = replace(result, data=_compensated(steps, axis, self._patches[weights]).astype(np.int8))
            self._rounded[key] = result
        return self._rounded[key]


def _compensated(steps: np.ndarray, axis: int, patches: np.ndarray) -> np.ndarray:
    """A depthwise or grouped convolution is a matrix for each group, which meets only that group's channels."""
    filters = np.swapaxes(steps, 0, axis)  # (outputs, taps..., the channels of one group)
    depth, size = filters.shape[-1], filters[0].size
    groups = patches.shape[1] // size
    patches = patches / (np.abs(patches).max() or 1)  # so that their products fit a float32
    inputs = patches.reshape(len(patches), -1, groups, depth).transpose(2, 0, 1, 3).reshape(groups, -1, size)
    rounded = _rounded_in_turn(_in_blocks(filters.reshape(groups, -1, size)), _in_blocks(inputs))
    joined = rounded.swapaxes(1, 2).reshape(len(filters), -1)[:, :size]
    return np.ascontiguousarray(np.swapaxes(joined.reshape(filters.shape), 0, axis))


def _in_blocks(matrices: np.ndarray) -> np.ndarray:
    """Split (groups, rows, inputs) into (groups, blocks, rows, inputs of a block), with zeros to fill the last."""
    groups, rows, size = matrices.shape
    blocks = ceil_div(size, _BLOCK)
    padded = np.pad(matrices, [(0, 0), (0, 0), (0, -size % blocks)])
    return padded.reshape(groups, rows, blocks, -1).swapaxes(1, 2)


def _rounded_in_turn(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """Errors `e` in a row of weights make a squared error of |e L|^2, where L L' is the inputs' matrix of products.

    L is triangular, so going from the last input to the first, each weight settles one more term of that sum.
    """
    size = weights.shape[-1]
    # With matrices so small, the threads that `@` starts would cost more than they save.
    products = np.einsum("...ri,...rj->...ij", inputs, inputs).astype(float)
    power = np.trace(products, axis1=-2, axis2=-1)[..., None, None] / size
    factor = np.linalg.cholesky(products / np.where(power > 0, power, 1) + _DAMPING * np.eye(size))
    shares = np.ascontiguousarray((factor / np.diagonal(factor, axis1=-2, axis2=-1)[..., None, :]).swapaxes(-1, -2))
    wanted = np.ascontiguousarray(weights.swapaxes(-1, -2))  # a row for each input
    # Zeros stay, since the compiler removes the channels that nothing reads.
    limits = np.where(np.round(wanted) == 0, 0, _LARGEST)
    errors = np.zeros_like(wanted)
    for n in reversed(range(size)):
        owed = np.einsum("...i,...io->...o", shares[..., n, n:], errors[..., n:, :])
        rounded = np.minimum(np.maximum(np.rint(wanted[..., n, :] - owed), -limits[..., n, :]), limits[..., n, :])
        errors[..., n, :] = rounded - wanted[..., n, :]
    return np.asarray(np.rint(wanted + errors).swapaxes(-1, -2))
