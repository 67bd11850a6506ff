"""Sign-matched extremes: inputs that drive a filter's sum to its bounds.

A sum is highest when each input is at the top of its range where its weight is positive, and at the bottom elsewhere.
Random inputs never come near that, and it is where sums overflow. Only a model's first weighted layers can be given
such inputs, since later ones read what other filters made.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from nnbake.ir import Graph, Tensor
from nnbake.reference.coverage import index_of
from nnbake.reference.filters import PADDING, Filters, filters_of
from nnbake.reference.interpreter import run_reference
from nnbake.reference.samples import as_inputs, pattern_size


@dataclass(frozen=True)
class Extreme:
    pattern: np.ndarray
    has_both_bounds: bool  # If not, it had room for only a filter's highest sum or its lowest.


@dataclass(frozen=True)
class _Wiring:
    """How each element of a tensor follows one element of the pattern."""

    origins: np.ndarray  # its index in the pattern
    signs: np.ndarray  # 1 if it rises with that element, -1 if it falls, and 0 if it follows none


def sign_matched(model: bytes, graph: Graph, rng: np.random.Generator) -> Iterator[Extreme]:
    """Patterns that take each filter to its highest sum and to its lowest, the filters with the widest range first.

    One pattern serves as many filters as have room in it side by side. The rest of it is extremes with random signs.
    """
    layers = _first_weighted_layers(graph)
    wirings = _trace(model, graph, {layer.source for layer in layers})
    waiting = deque(_Aims(layer, wirings[layer.source]) for layer in layers)
    for number in count():
        pattern = np.zeros(pattern_size(graph))
        placed = [aims.place(pattern) for aims in waiting]
        if not pattern.any():
            return
        yield Extreme(np.where(pattern == 0, rng.choice([-1.0, 1.0], pattern.size), pattern), 1 not in placed)
        if number % 2:  # Layers that read the same elements take turns, each with a filter's two bounds.
            waiting.rotate(-1)


class _Aims:
    """The bounds of one layer's sums that no pattern has reached yet."""

    def __init__(self, layer: Filters, wiring: _Wiring) -> None:
        self.layer, self.wiring = layer, wiring
        spans = np.abs(layer.weights).sum(axis=1)
        widest_first = [row for row in np.argsort(-spans, kind="stable") if spans[row]]
        self.left = deque((row, sign) for row in widest_first for sign in (1, -1))
        wired_taps = ((layer.windows != PADDING) & (wiring.signs[layer.windows] != 0)).sum(axis=1)
        self.windows = layer.windows[wired_taps == wired_taps.max()]

    def place(self, pattern: np.ndarray) -> int:
        """Write the next aims into windows of the pattern that are still zero, and return how many fitted."""
        before = len(self.left)
        for window in self.windows:
            if not self.left:
                break
            row, sign = self.left[0]
            elements = window[window != PADDING] + self.layer.channels[row]
            wanted = sign * np.sign(self.layer.weights[row, window != PADDING]) * self.wiring.signs[elements]
            origins = self.wiring.origins[elements][wanted != 0]
            if not pattern[origins].any():
                pattern[origins] = wanted[wanted != 0]
                self.left.popleft()
        return before - len(self.left)


def _first_weighted_layers(graph: Graph) -> list[Filters]:
    """Find the weighted layers that a model's input reaches without passing through another."""
    reached, layers = set(graph.inputs), []
    for op in graph.ops:
        if reached.intersection(op.inputs):
            if not (layer := filters_of(op)):
                reached.update(op.outputs)
            elif layer.source in reached:
                layers.append(layer)
    return layers


def _trace(model: bytes, graph: Graph, tensors: set[Tensor]) -> dict[Tensor, _Wiring]:
    """Learn from LiteRT how the layers before these tensors quantize, rescale and rearrange the inputs.

    After a run on the lowest pattern and one on the highest, run n is high in the elements whose index has bit n set.
    An element that follows one input spells that input's index over those runs.
    """
    wirings, start = {}, 0
    for tensor in graph.inputs:
        wirings[tensor] = _Wiring(start + np.arange(tensor.size), np.ones(tensor.size))
        start += tensor.size
    computed = list(tensors - wirings.keys())
    if not computed:
        return wirings

    indices = np.arange(pattern_size(graph))
    bits = 1 << np.arange(indices.size.bit_length())
    none, every = np.zeros(indices.size, bool), np.ones(indices.size, bool)
    highs = [none, every, *((indices & bit) != 0 for bit in bits)]
    inputs = as_inputs(graph, (np.where(high, 1.0, -1.0) for high in highs))
    runs = run_reference(model, inputs, reset=True, tensors=map(index_of, computed))
    for tensor in computed:
        values = np.stack([run.tensors[index_of(tensor)].ravel() for run in runs])
        lowest, highest, spelt = values[0], values[1], values[2:]
        origins = bits @ (spelt == highest)
        follows = ((spelt == highest) != (spelt == lowest)).all(axis=0) & (origins < indices.size)
        slopes = np.where(highest > lowest, 1, -1)
        wirings[tensor] = _Wiring(np.where(follows, origins, 0), np.where(follows, slopes, 0))
    return wirings
