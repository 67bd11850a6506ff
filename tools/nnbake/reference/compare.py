"""Finding the first value that generated code got wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nnbake.common.litert import Run
from nnbake.ir import Graph
from nnbake.ir.steps import Probe, Step
from nnbake.reference.cancellation import cancelled_tensors
from nnbake.reference.interpreter import NAME

TOLERANCE = 1e-4  # of a tensor's largest magnitude, for a model that computes in float
_LEAST_SHARE = 0.01  # of that magnitude in any run, which is what a tensor near zero in this run is held to

Report = tuple[int, int, bytes]  # a step, an offset in its result, and the bytes from there


@dataclass(frozen=True)
class Mismatch:
    where: str  # as "layer 3 (CONV_2D)" or "output 0"
    element: tuple[int, ...]  # the first wrong one
    actual: float | None  # None: the code never reported it
    expected: float
    wrong: int  # elements of this tensor
    total: int
    step: int | None = None

    def __str__(self) -> str:
        actual = "nothing" if self.actual is None else self.actual
        return (
            f"{self.where}, element {list(self.element)}: the generated code gives {actual} "
            f"and {NAME} gives {self.expected} ({self.wrong:,} of {self.total:,} elements differ)"
        )


def probed_tensors(steps: Iterable[Step]) -> list[int]:
    """The tensors to ask `run_reference` for."""
    return sorted({step.probe.tensor for step in steps if step.probe})


class Comparison:
    """Unless it is `exact`, floats need only be close, and the largest error among them is kept."""

    def __init__(self, exact: bool = True) -> None:
        self.exact = exact
        self.largest_error = 0.0  # as a share of its tensor's largest magnitude
        self._tensor_peaks: defaultdict[int, float] = defaultdict(float)
        self._output_peaks: defaultdict[int, float] = defaultdict(float)
        self._cancelled: dict[int, float] = {}

    def anticipate(self, runs: Iterable[Run], graph: Graph | None = None) -> None:
        """Learn how large each tensor gets. A sum that cancels to near zero keeps the rounding errors of its terms."""
        for run in [] if self.exact else runs:
            for peaks, tensors in (
                (self._tensor_peaks, run.tensors.items()),
                (self._output_peaks, enumerate(run.outputs)),
            ):
                for key, values in tensors:
                    peaks[key] = max(peaks[key], _magnitude(values))
        if graph and not self.exact:
            self._cancelled = cancelled_tensors(graph, self._tensor_peaks)

    def layers(self, steps: Sequence[Step], reports: Sequence[Report], run: Run) -> Mismatch | None:
        """Compare all the reports of one observed run; the earliest wrong step is the one to blame."""
        by_step: list[list[Report]] = [[] for _ in steps]
        for report in (report for report in reports if report[0] < len(steps)):
            by_step[report[0]].append(report)
        for number, step in enumerate(steps):
            if step.probe and (mismatch := self._layer(number, step, step.probe, by_step[number], run)):
                return mismatch
        return None

    def outputs(self, outputs: Sequence[bytes | np.ndarray], run: Run, names: Sequence[str] = ()) -> Mismatch | None:
        """Compare a run's outputs, given as raw bytes or as arrays. The message uses any `names` of the outputs."""
        for number, (output, expected) in enumerate(zip(outputs, run.outputs, strict=True)):
            actual = np.frombuffer(output, expected.dtype) if isinstance(output, bytes) else output.ravel()
            rounded, peak = _is_scaled(expected) and not self.exact, self._output_peaks[number]
            wrong = np.flatnonzero(self._differ(actual, expected.ravel(), rounded, peak))
            if wrong.size:
                first = wrong[0]
                values = actual[first].item(), expected.flat[first].item()
                where = f'output {number} ("{names[number]}")' if names else f"output {number}"
                return Mismatch(where, _element(first, expected), *values, wrong.size, expected.size)
        return None

    def _layer(self, number: int, step: Step, probe: Probe, reports: Sequence[Report], run: Run) -> Mismatch | None:
        tensor, elements = run.tensors[probe.tensor], probe.elements.ravel()
        expected, (actual, reported) = tensor.ravel()[elements], reported_values(number, probe, reports)
        peak = self._cancelled.get(probe.tensor, self._tensor_peaks[probe.tensor])
        wrong = np.flatnonzero(~reported | self._differ(actual, expected, probe.rounded, peak))
        if not wrong.size:
            return None
        first, where = wrong[np.argmin(elements[wrong])], f"layer {'+'.join(map(str, step.layers))} ({step.label})"
        values = actual[first].item() if reported[first] else None, expected[first].item()
        return Mismatch(where, _element(elements[first], tensor), *values, wrong.size, elements.size, number)

    def _differ(self, actual: np.ndarray, expected: np.ndarray, rounded: bool, peak: float) -> np.ndarray:
        if rounded:
            return np.abs(actual.astype(np.int64) - expected) > _allowed_steps(expected)
        if expected.dtype != np.float32:
            return actual != expected
        if self.exact:  # exact means the same bits, so -0.0 is not 0.0
            return actual.view(np.uint32) != expected.view(np.uint32)
        finite = np.isfinite(expected)  # nothing is promised of the others
        largest = _yardstick(expected, peak)
        with np.errstate(invalid="ignore"):
            errors = np.where(finite, np.abs(actual.astype(float) - expected) / largest, 0)
        wrong = ~(errors <= TOLERANCE)
        self.largest_error = max(self.largest_error, float(errors[~wrong].max(initial=0)))
        return wrong


def reported_values(step: int, probe: Probe, reports: Iterable[Report]) -> tuple[np.ndarray, np.ndarray]:
    """Return a step's result as it was reported, and which of its elements were."""
    actual = np.zeros(probe.elements.size, probe.dtype)
    reported = np.zeros(actual.nbytes, bool)  # by the byte, as a frame of the link may end inside an element
    for offset, data in ((offset, data) for number, offset, data in reports if number == step):
        piece = np.frombuffer(data, np.uint8)[: max(0, actual.nbytes - offset)]
        actual.view(np.uint8)[offset : offset + piece.size] = piece
        reported[offset : offset + piece.size] = True
    return actual, np.asarray(reported.reshape(-1, actual.itemsize).all(1))


def allowed_error(output: np.ndarray, in_other_runs: Iterable[np.ndarray]) -> float:
    """Return how far an output of a model that computes in float may be from these values, and still be close."""
    if output.dtype == np.float32:
        return TOLERANCE * _yardstick(output, max(map(_magnitude, in_other_runs)))
    return _allowed_steps(output) if _is_scaled(output) else 0


def _is_scaled(values: np.ndarray) -> bool:
    return values.dtype.kind in "iu" and values.itemsize <= 2


def _allowed_steps(values: np.ndarray) -> float:
    return 1 + TOLERANCE * np.iinfo(values.dtype).max


def _yardstick(values: np.ndarray, peak: float) -> float:
    return max(_magnitude(values), _LEAST_SHARE * peak, float(np.finfo(np.float32).tiny))


def _magnitude(values: np.ndarray) -> float:
    return float(np.abs(values[np.isfinite(values)], dtype=float).max(initial=0))


def _element(flat_index: int, tensor: np.ndarray) -> tuple[int, ...]:
    return tuple(int(index) for index in np.unravel_index(flat_index, tensor.shape))
