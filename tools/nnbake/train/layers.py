"""The layers that a recipe may list. Each one has an int8 form that nnbake compiles.

Convolutions and pools are 1-D on (time, channels) and 2-D on (height, width, channels).
"""

from abc import ABC, abstractmethod
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from nnbake.common.schema import Table

Width = Annotated[int, Field(gt=0, le=4096, strict=True)]
Activation = Literal["linear", "relu", "relu6", "tanh", "sigmoid"]

# Keras's momentum of 0.99 leaves batch normalization's averages unsettled after a small dataset's few steps.
_MOMENTUM = 0.9


class LayerTable(Table, ABC):
    type: str

    @abstractmethod
    def apply(self, layers: Any, x: Any) -> Any:
        """Add this layer after the Keras tensor `x`. `layers` is keras.layers, which is slow to import."""


def _of_rank(layers: Any, name: str, x: Any) -> Any:
    rank = len(x.shape) - 2
    if rank not in (1, 2):
        raise ValueError("it needs a sequence or an image, not a flat vector")
    return getattr(layers, f"{name}{rank}D")


class Dense(LayerTable):
    type: Literal["dense"]
    units: Width
    activation: Activation = "linear"

    def apply(self, layers: Any, x: Any) -> Any:
        return layers.Dense(self.units, activation=self.activation)(x)


class _Sliding(LayerTable):
    kernel: Width
    stride: Width = 1
    padding: Literal["valid", "same"] = "valid"
    activation: Activation = "linear"
    batch_norm: bool = False  # between the sums and the activation

    def _slide(self, layers: Any, name: str, x: Any, **own: Any) -> Any:
        layer = partial(_of_rank(layers, name, x), kernel_size=self.kernel, strides=self.stride, padding=self.padding)
        if not self.batch_norm:
            return layer(activation=self.activation, **own)(x)
        return BatchNorm(type="batch_norm", activation=self.activation).apply(layers, layer(use_bias=False, **own)(x))


class Conv(_Sliding):
    type: Literal["conv", "separable_conv"]
    filters: Width
    edge_start: bool = False  # see _edge_filter

    def apply(self, layers: Any, x: Any) -> Any:
        if self.edge_start and (self.type == "conv" or len(x.shape) != 4 or self.kernel < 2):
            raise ValueError("edge_start is for a separable_conv on an image, with a kernel of 2 or more")
        if self.type == "conv":
            return self._slide(layers, "Conv", x, filters=self.filters)
        # Keras's default start shrinks the signal fourfold in each such layer, and a stack of them may never learn.
        taps = self.kernel ** (len(x.shape) - 2)
        depthwise = {"class_name": "RandomNormal", "config": {"stddev": taps**-0.5}}
        if self.edge_start:
            depthwise = {"class_name": "Constant", "config": {"value": _edge_filter(self.kernel)}}
        start = {"depthwise_initializer": depthwise, "pointwise_initializer": "he_uniform"}
        return self._slide(layers, "SeparableConv", x, filters=self.filters, **start)


def _edge_filter(size: int) -> list:
    """Sobel's filter for level edges, of any size, as the starting weights of a depthwise kernel.

    On a grey picture, all that a separable convolution passes on goes through one such filter. From a random start
    it mostly settles on a blur, which leaves the rest of the network to tell the scene from the lighting.
    """
    weights = np.outer(np.linspace(1, -1, size), np.bartlett(size + 2)[1:-1])
    return (weights / np.linalg.norm(weights))[..., None, None].tolist()


class DepthwiseConv(_Sliding):
    type: Literal["depthwise_conv"]

    def apply(self, layers: Any, x: Any) -> Any:
        return self._slide(layers, "DepthwiseConv", x)


class Pool(LayerTable):
    type: Literal["max_pool", "average_pool"]
    size: Width = 2

    def apply(self, layers: Any, x: Any) -> Any:
        return _of_rank(layers, "MaxPooling" if self.type == "max_pool" else "AveragePooling", x)(self.size)(x)


class GlobalPool(LayerTable):
    """Each channel's mean, its maximum, or both: the maximum keeps a brief event, which the mean dilutes."""

    type: Literal["global_average_pool", "global_max_pool", "global_average_max_pool"]

    def apply(self, layers: Any, x: Any) -> Any:
        kinds = [kind for kind in ("Average", "Max") if kind.lower() in self.type]
        pooled = [_of_rank(layers, f"Global{kind}Pooling", x)()(x) for kind in kinds]
        return layers.Concatenate()(pooled) if len(pooled) > 1 else pooled[0]


class Lstm(LayerTable):
    type: Literal["lstm"]
    units: Width
    sequences: bool = False  # hand on every time step, as a following LSTM needs, and not just the last

    def apply(self, layers: Any, x: Any) -> Any:
        if len(x.shape) != 3:
            raise ValueError("it needs a sequence; an LSTM before it must have sequences = true")
        return layers.LSTM(self.units, return_sequences=self.sequences)(x)


class Dropout(LayerTable):
    type: Literal["dropout"]
    rate: float = Field(ge=0, lt=1)

    def apply(self, layers: Any, x: Any) -> Any:
        return layers.Dropout(self.rate)(x)


class BatchNorm(LayerTable):
    """Batch normalization costs nothing on the device after a layer with no activation: the two become one."""

    type: Literal["batch_norm"]
    activation: Activation = "linear"

    def apply(self, layers: Any, x: Any) -> Any:
        x = layers.BatchNormalization(momentum=_MOMENTUM)(x)
        return x if self.activation == "linear" else layers.Activation(self.activation)(x)


class MobileNetV2(LayerTable):
    """Keras's whole network without its classifier, from random weights: a yardstick for the small ones."""

    type: Literal["mobilenet_v2"]
    alpha: float = Field(1.0, gt=0, le=2)  # scales every layer's width

    def apply(self, layers: Any, x: Any) -> Any:
        from nnbake.importers.keras.framework import keras

        if len(x.shape) != 4:
            raise ValueError("it needs an image")
        body = keras.applications.MobileNetV2(x.shape[1:], self.alpha, include_top=False, weights=None)
        for layer in body.layers:
            if isinstance(layer, layers.BatchNormalization):
                layer.momentum = _MOMENTUM
        return body(x)


class Flatten(LayerTable):
    type: Literal["flatten"]

    def apply(self, layers: Any, x: Any) -> Any:
        return layers.Flatten()(x)


Layer = Annotated[
    Dense | Conv | DepthwiseConv | Pool | GlobalPool | Lstm | Dropout | BatchNorm | MobileNetV2 | Flatten,
    Field(discriminator="type"),
]
