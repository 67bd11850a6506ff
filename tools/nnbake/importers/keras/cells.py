"""The weights and settings of Keras's recurrent layers, as the cells that `importers.recurrent` writes."""

from typing import Any, Literal

import numpy as np

from nnbake.importers.keras.framework import keras, keras_of
from nnbake.importers.recurrent import Cell

_KINDS: dict[str, Literal["LSTM", "GRU", "RNN"]] = {"LSTMCell": "LSTM", "GRUCell": "GRU", "SimpleRNNCell": "RNN"}
_ACTIVATIONS = {"tanh": "TANH", "relu": "RELU", "sigmoid": "LOGISTIC", "linear": None}


def cell_of(layer: Any) -> Cell | None:
    """Return the layer's cell, or None if it is of another kind or has other activations."""
    package, cell = keras_of(layer), layer.cell
    kind = next((kind for name, kind in _KINDS.items() if type(cell) is getattr(package.layers, name)), None)
    functions = package.activations
    activations = {getattr(functions, name): operator for name, operator in _ACTIVATIONS.items()}
    slopes = {functions.sigmoid: None, functions.hard_sigmoid: 1 / 6 if package is keras else 0.2}
    gate = getattr(cell, "recurrent_activation", functions.sigmoid)
    if kind is None or cell.activation not in activations or gate not in slopes or getattr(layer, "time_major", False):
        return None
    kernel, recurrent_kernel, *bias = cell.get_weights()
    biases = [*np.atleast_2d(*bias), None] if bias else [None, None]  # a GRU with reset_after has two
    return Cell(
        kind=kind,
        weights=kernel.T,
        recurrent_weights=recurrent_kernel.T,
        bias=biases[0],
        recurrent_bias=biases[1],
        activation=activations[cell.activation],
        hard_sigmoid_slope=slopes[gate],
        reset_after=getattr(cell, "reset_after", False),
    )
