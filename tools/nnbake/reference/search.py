"""Searching for inputs that exercise the layers that others did not.

LiteRT runs candidates on the host, and those that raise a layer's grade are kept for the board. The search is seeded,
and is bounded by work and not by time, so a slow or busy computer finds the same inputs.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.litert import Run
from nnbake.ir import Graph, Op, Tensor
from nnbake.reference.coverage import Coverage, index_of
from nnbake.reference.extremes import Extreme
from nnbake.reference.filters import filters_of
from nnbake.reference.interpreter import run_reference
from nnbake.reference.samples import as_inputs, sample_patterns, zero_pattern

SEQUENCE_RUNS = 16  # A candidate for a stateful model is a sequence of this many runs, from cleared state.

_BATCH = 16  # candidates in one call of LiteRT
_WORK = 2e9  # The search may spend this many multiply-accumulates, which take a second or two.
_WORK_PER_LAYER, _WORK_PER_ELEMENT = 10_000, 20  # what a run costs besides, in the same unit
_FEWEST_BATCHES, _MOST_BATCHES = 4, 200
_PATIENCE = 12  # batches without progress, after which a layer is given up

# Each batch of a climb has steps down the estimated slope, mutants, and jittered copies that show the slope.
_STRIDES, _MUTANTS = (0.03, 0.1, 0.4), 3
_JITTERED, _JITTER = _BATCH - len(_STRIDES) - _MUTANTS, 0.25
_SLOPE_MEMORY = 0.95  # One batch says little about the slope in thousands of dimensions, so earlier ones count too.

_Distance = Callable[[Run], float]


class Search:
    """A candidate is an array with one pattern for each of its runs."""

    def __init__(
        self, model: bytes, graph: Graph, coverage: Coverage, rng: np.random.Generator, length: int, has_state: bool
    ) -> None:
        self.model, self.graph, self.coverage, self.rng = model, graph, coverage, rng
        self.length, self.has_state = length, has_state
        self.zero = np.tile(zero_pattern(graph), (length, 1))
        self.batches = int(np.clip(_WORK / (_work(graph) * length * _BATCH), _FEWEST_BATCHES, _MOST_BATCHES))
        self.kept: list[np.ndarray] = []

    def run(self, extremes: Iterator[Extreme]) -> list[np.ndarray]:
        """Try a spread of candidates, and then climb towards each layer that is left, the earliest first."""
        held = [np.tile(extreme.pattern, (self.length, 1)) for extreme in islice(extremes, _BATCH // 2)]
        starts = [self.zero, *held, *self._at_all_amplitudes(2 * _BATCH - len(held) - 1)]
        self._try(starts)
        left = self.coverage.left
        for tensor, op in list(left.items()):
            # There is no point in trying a layer whose inputs have been given up.
            if tensor in left and self.batches > 0 and not all(source in left for source in _sources(op)):
                self._climb(tensor, op, starts + self.kept)
        return self.kept

    def _at_all_amplitudes(self, count: int) -> Iterator[np.ndarray]:
        """Sample patterns, shrunk towards zero. Real data is often far smaller than the range that holds it."""
        patterns = sample_patterns(self.graph, count * self.length, int(self.rng.integers(1 << 32)))
        for number, amplitude in enumerate(np.geomspace(1, 1 / 256, count)):
            yield self.zero + amplitude * (np.stack(patterns[number::count]) - self.zero)

    def _climb(self, tensor: Tensor, op: Op, starts: list[np.ndarray]) -> None:
        """Vary the candidate that comes nearest to moving the layer, for as long as that brings it nearer."""
        watched = [index_of(each) for each in (tensor, *_sources(op))]
        tried = self._try(starts, watched)
        if not tried:
            return
        distance = _distance(tensor, op, [runs[-1] for _, runs in tried])
        best, nearest, failures = starts[0], np.inf, 0
        downhill = np.zeros_like(best)
        while tensor in self.coverage.left:
            failures += 1
            centre, gaps = best, [min(map(distance, runs)) for _, runs in tried]
            if gaps and min(gaps) < nearest:
                best, nearest, failures = tried[int(np.argmin(gaps))][0], min(gaps), 0
            if failures >= _PATIENCE or self.batches <= 0 or nearest == np.inf:
                return
            downhill = _SLOPE_MEMORY * downhill + _downhill([each - centre for each, _ in tried], gaps)
            step = downhill / (downhill.std() or 1)
            candidates = [best + stride * step for stride in _STRIDES]
            candidates += [self._mutate(best, starts) for _ in range(_MUTANTS)]
            candidates += [best + self.rng.choice([-_JITTER, _JITTER], best.shape) for _ in range(_JITTERED)]
            tried = self._try([np.clip(candidate, -1, 1) for candidate in candidates], watched)

    def _mutate(self, candidate: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
        """Move all elements, scattered ones or one stretch, part of the way to an extreme or to another candidate."""
        rng, size = self.rng, candidate.shape[1]
        share = size ** -rng.random()  # from one element to all, with each order of magnitude as likely
        offsets = (np.arange(size) - rng.integers(size)) % size
        moved = [np.ones(size, bool), rng.random(size) < share, offsets < share * size][rng.integers(3)]
        targets = [others[int(rng.integers(len(others)))], rng.choice([-1, 1], size), rng.choice([-1, 1])]
        fraction = min(1, 4 * 512 ** -rng.random())  # from 1/128 of the way to all of it
        return candidate + np.where(moved, fraction * (targets[rng.integers(3)] - candidate), 0)

    def _try(self, candidates: list[np.ndarray], watched: Sequence[int] = ()) -> list[tuple[np.ndarray, list[Run]]]:
        """Run the candidates, keep those that raise a grade, and return each with its runs."""
        self.batches -= len(candidates) // _BATCH
        inputs = as_inputs(self.graph, np.concatenate(candidates))
        firsts = range(0, len(inputs), self.length)
        try:
            tensors = {*self.coverage.tensors, *watched}
            runs = run_reference(self.model, inputs, reset=firsts if self.has_state else (), tensors=tensors)
        except BadInput:  # Some layers reject some values, as a division does zero.
            return []
        tried = [(candidate, runs[n : n + self.length]) for candidate, n in zip(candidates, firsts, strict=True)]
        for candidate, its_runs in tried:
            if self.coverage.gains_from(its_runs):
                self.coverage.add(its_runs)
                self.kept.append(candidate)
        return tried


def _distance(result: Tensor, op: Op, runs: Sequence[Run]) -> _Distance:
    """A measure of how far a run is from giving a layer a new result that is not saturated."""
    layer = filters_of(op)
    if layer and layer.gives_its_sums and result.quantization:

        def unclamped(run: Run) -> np.ndarray:
            return layer.sums(run.tensors[index_of(layer.source)]) / result.scale + result.zero_point

        # Each sum that can move aims just past the value at which its result is clamped.
        sums, stuck_at = np.stack([unclamped(run) for run in runs]), runs[0].tensors[index_of(result)].ravel()
        aims = stuck_at + np.where(sums[0] > stuck_at, -2.0, 2.0)
        movable = np.ptp(sums, axis=0) > 0
        return lambda run: float(np.abs(unclamped(run) - aims)[movable].min(initial=np.inf))

    # Other layers saturate on large inputs, and a softmax on large differences between them.
    def magnitude(run: Run, tensor: Tensor) -> float:
        real = (run.tensors[index_of(tensor)].astype(float) - tensor.zero_point) * (tensor.scale or 1)
        return float(np.abs(real - real.mean(axis=-1, keepdims=True) if op.kind == "SOFTMAX" else real).max())

    return lambda run: sum(magnitude(run, tensor) for tensor in _sources(op))


def _downhill(moves: list[np.ndarray], gaps: list[float]) -> np.ndarray | float:
    """Estimate the direction in which the distance falls, from the jittered candidates that end a batch."""
    jitters, results = moves[-_JITTERED:], np.array(gaps[-_JITTERED:])
    if not results.size or not results.std():
        return 0.0
    return np.tensordot((results.mean() - results) / results.std(), jitters, axes=1)


def _sources(op: Op) -> list[Tensor]:
    """The inputs of a layer that other layers or the model's inputs provide."""
    return [tensor for tensor in op.inputs if tensor.index is not None and not (tensor.constant or tensor.variable)]


def _work(graph: Graph) -> float:
    """Estimate what one run costs, in multiply-accumulates."""
    work = _WORK_PER_ELEMENT * sum(tensor.size for tensor in graph.inputs)
    for op in graph.ops:
        elements = sum(tensor.size for tensor in op.outputs)
        layer = filters_of(op)
        work += _WORK_PER_LAYER + elements * (_WORK_PER_ELEMENT + (layer.weights.shape[1] if layer else 0))
    return work
