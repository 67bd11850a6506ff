"""The few values to which a weight tensor is held.

A channel's weights are its scale times one of the tensor's levels. The levels are symmetric multiples of 1/127, and
every channel uses the outermost. So when they are made int8, per channel and after folding any batch
normalisation in, they become those same few integers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.importers.keras.framework import keras_of, tf
from nnbake.importers.keras.models import all_layers
from nnbake.quantize.tuning import Tuning, matches

_TUNABLE = (
    *("Dense", "LSTMCell", "GRUCell", "Conv1D", "Conv2D"),
    *("DepthwiseConv1D", "DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D"),
)
_NO_CLIPPING = 1e9
_CLIP_RATIOS = (*np.geomspace(1, 8, 25).tolist(), _NO_CLIPPING)
_CLUSTERING_ROUNDS = 20


@dataclass(frozen=True)
class Grid:
    variable: Any  # the model's own, which is given the snapped values
    floats: Any  # a variable with the values before snapping, which training updates
    view: tuple[int, int, int]  # a shape for it whose middle axis has one scale an index
    levels: np.ndarray  # ascending, from -1 to 1
    clip_ratio: float = _NO_CLIPPING  # a channel's scale over its mean magnitude, unless its largest is smaller

    def snapped(self) -> Any:
        """Return the floats, each moved to the nearest level."""
        ratios, scales = self._ratios()
        return tf.reshape(tf.gather(self.levels, self._nearest(ratios)) * scales, self.variable.shape)

    def with_best_clipping(self) -> "Grid":
        grids = (replace(self, clip_ratio=ratio) for ratio in _CLIP_RATIOS)
        return min(grids, key=lambda grid: float(tf.norm(grid.snapped() - self.floats)))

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
        weights = tf.reshape(self.floats, self.view)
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
        if wanted := tuning.values_for(name, dense=_is_a(owner, "Dense")):
            count, clustered = wanted
            owner.trainable = True
            levels = _in_int8_steps(np.linspace(-1, 1, count))
            grid = Grid(variable, tf.Variable(variable.numpy()), _view(owner, variable), levels).with_best_clipping()
            grids.append(grid.clustered().with_best_clipping().clustered() if clustered else grid)
    if not grids:
        raise BadInput("the model has no layer to which these bits or clusters apply")
    return grids


def _kernels(model: Any) -> Iterator[tuple[str, Any, Any]]:
    """Each kernel's name as LAYER/WEIGHT, the innermost layer that owns it, and the variable."""
    for layer in model.layers:
        if isinstance(layer, keras_of(model).Model):
            yield from _kernels(layer)
            continue
        for owner in all_layers(layer):
            kernels = (w for w in owner.weights if _is_a(owner, *_TUNABLE) and _name_of(w).endswith("kernel"))
            yield from ((f"{layer.name}/{_name_of(kernel)}", owner, kernel) for kernel in kernels)


def _is_a(layer: Any, *classes: str) -> bool:
    return isinstance(layer, tuple(getattr(keras_of(layer).layers, name) for name in classes))


def _name_of(variable: Any) -> str:
    """Keras 2 has a path before the name and ":0" after it."""
    return str(variable.name.rpartition("/")[2].partition(":")[0])


def _view(owner: Any, variable: Any) -> tuple[int, int, int]:
    *_, inputs, outputs = variable.shape
    if _is_a(owner, "LSTMCell"):  # the fused operator has one scale a gate
        return inputs, 4, outputs // 4
    if hasattr(owner, "depth_multiplier") and _name_of(variable) != "pointwise_kernel":
        return -1, inputs * outputs, 1
    return -1, outputs, 1


def _in_int8_steps(levels: np.ndarray) -> np.ndarray:
    symmetric = (levels - levels[::-1]) / 2
    return (np.round(symmetric * 127) / 127).astype(np.float32)
