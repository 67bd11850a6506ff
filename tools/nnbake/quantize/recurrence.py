"""A recurrent layer that is cut out of the converter's graph, and written here instead."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from nnbake.ir import Graph, Op, Tensor
from nnbake.quantize.tensors import Range


class Recurrence(ABC):
    """One pass forwards in time. The converter adds any reversing, slicing and merging around it."""

    state_count: int

    def __init__(self, layer: Any) -> None:
        self.name: str = layer.name
        self.units: int = layer.units
        self.stateful: bool = layer.stateful
        self.hidden = Range()
        self._carried = self._cleared(1)

    def run(self, sequences: np.ndarray) -> np.ndarray:
        """The float result, noting the ranges on the way. For a stateful layer the samples follow each other."""
        steps = sequences.reshape(1, -1, sequences.shape[2]) if self.stateful else sequences
        state = self._carried if self.stateful else self._cleared(len(steps))
        hidden = np.empty((*steps.shape[:2], self.units), np.float32)
        for time in range(steps.shape[1]):
            state = self._advance(steps[:, time], *state)
            hidden[:, time] = state[0]
        self._carried = state
        self.hidden.include(hidden)
        return hidden.reshape(*sequences.shape[:2], self.units)

    @abstractmethod
    def _advance(self, x: np.ndarray, *state: np.ndarray) -> list[np.ndarray]:
        """The state after one time step, the hidden values first."""

    @abstractmethod
    def operators(self, x: Tensor, y: Tensor, graph: Graph) -> list[Op]:
        """The int8 operators from x to y, for this graph."""

    def _cleared(self, batch: int) -> list[np.ndarray]:
        return [np.zeros((batch, self.units), np.float32)] * self.state_count


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)
