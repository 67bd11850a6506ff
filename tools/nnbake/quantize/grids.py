"""The few values to which a weight tensor is held.

A channel's weights are its scale times one of the tensor's levels. The levels are symmetric multiples of 1/127, and
every channel uses the outermost. So when the converter makes them int8, per channel and after folding any batch
normalisation in, it arrives at those same few integers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.quantize.framework import keras, tf
from nnbake.quantize.tuning import Tuning, matches

_layers = keras.layers
_TUNABLE = (
    *(_layers.Dense, _layers.LSTMCell, _layers.GRUCell, _layers.Conv1D, _layers.Conv2D),
    *(_layers.DepthwiseConv1D, _layers.DepthwiseConv2D, _layers.SeparableConv1D, _layers.SeparableConv2D),
)
_NO_CLIPPING = 1e9
_CLIP_RATIOS = (*np.geomspace(1, 8, 25).tolist(), _NO_CLIPPING)
_CLUSTERING_ROUNDS = 20


@dataclass(frozen=True)
class Grid:
    variable: Any
    view: tuple[int, int, int]  # a shape for it whose middle axis has one scale an index
    levels: np.ndarray  # ascending, from -1 to 1
    clip_ratio: float = _NO_CLIPPING  # a channel's scale over its mean magnitude, unless its largest is smaller

    def snapped(self) -> Any:
        """The variable's values, each moved to the nearest level."""
        ratios, scales = self._ratios()
        return tf.reshape(tf.gather(self.levels, self._nearest(ratios)) * scales, self.variable.shape)

    def with_best_clipping(self) -> "Grid":
        grids = (replace(self, clip_ratio=ratio) for ratio in _CLIP_RATIOS)
        return min(grids, key=lambda grid: float(tf.norm(grid.snapped() - self.variable.value)))

    def clustered(self) -> "Grid":
        """Return the grid with its inner levels moved by k-means, keeping them symmetric."""
        ratios, _ = self._ratios()
        mirrored = tf.concat([ratios, -ratios], 0)
        grid = self
        for _ in range(_CLUSTERING_ROUNDS):
            members, count = grid._nearest(mirrored).numpy().ravel(), len(self.levels)
            sums, sizes = (np.bincount(members, each, count) for each in (mirrored.numpy().ravel(), None))
            means = np.where(sizes, sums / np.maximum(sizes, 1), grid.levels)
            grid = replace(grid, levels=_in_int8_steps(np.r_[-1, means[1:-1], 1]))
        return grid

    def _ratios(self) -> tuple[Any, Any]:
        weights = tf.reshape(self.variable.value, self.view)
        mean, largest = (reduce(tf.abs(weights), (0, 2), keepdims=True) for reduce in (tf.reduce_mean, tf.reduce_max))
        scales = tf.minimum(mean * self.clip_ratio, largest)
        return tf.math.divide_no_nan(weights, scales), scales

    def _nearest(self, ratios: Any) -> Any:
        boundaries = (self.levels[1:] + self.levels[:-1]) / 2
        return tf.reshape(tf.searchsorted(boundaries, tf.reshape(ratios, [-1])), ratios.shape)


def fit_grids(model: Any, tuning: Tuning) -> list[Grid]:
    kernels = list(_kernels(model))
    for pattern in tuning.layer_bits:
        if not any(matches(name, pattern) for name, _, _ in kernels):
            raise BadInput(f"no weights match {pattern}; the model has {', '.join(name for name, _, _ in kernels)}")
    grids = []
    for name, owner, variable in kernels:
        if wanted := tuning.values_for(name, dense=isinstance(owner, _layers.Dense)):
            count, clustered = wanted
            owner.trainable = True
            grid = Grid(
                variable, _view(owner, variable), _in_int8_steps(np.linspace(-1, 1, count))
            ).with_best_clipping()
            grids.append(grid.clustered().with_best_clipping().clustered() if clustered else grid)
    if not grids:
        raise BadInput("the model has no layer to which these bits or clusters apply")
    return grids


def _kernels(model: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each kernel's name as LAYER/WEIGHT, the innermost layer that owns it, and the variable."""
    for layer in model.layers:
        if isinstance(layer, keras.Model):
            yield from _kernels(layer)
            continue
        for owner in layer._flatten_layers():
            if isinstance(owner, _TUNABLE):
                yield from ((f"{layer.name}/{w.name}", owner, w) for w in owner.weights if w.name.endswith("kernel"))


def _view(owner: Any, variable: Any) -> tuple[int, int, int]:
    *_, inputs, outputs = variable.shape
    if isinstance(owner, _layers.LSTMCell):  # the fused operator has one scale a gate
        return inputs, 4, outputs // 4
    if hasattr(owner, "depth_multiplier") and variable.name != "pointwise_kernel":
        return -1, inputs * outputs, 1
    return -1, outputs, 1


def _in_int8_steps(levels: np.ndarray) -> np.ndarray:
    symmetric = (levels - levels[::-1]) / 2
    return (np.round(symmetric * 127) / 127).astype(np.float32)
