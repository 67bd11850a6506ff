"""Finding the first value that generated code got wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from nnbake.ir.steps import Probe, Step
from nnbake.reference.interpreter import NAME, Run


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


def layer_mismatch(steps: Sequence[Step], reports: Iterable[tuple[int, int, bytes]], run: Run) -> Mismatch | None:
    """Compare all the reports of one observed run; the earliest wrong step is the one to blame."""
    pieces = defaultdict(list)
    for number, offset, data in reports:
        pieces[number].append((offset, data))
    for number, step in enumerate(steps):
        if step.probe:
            where = f"layer {'+'.join(map(str, step.layers))} ({step.label})"
            if mismatch := _probe_mismatch(where, number, step.probe, pieces[number], run.tensors[step.probe.tensor]):
                return mismatch
    return None


def output_mismatch(outputs: Sequence[bytes | np.ndarray], run: Run, names: Sequence[str] = ()) -> Mismatch | None:
    """Compare a run's outputs, given as raw bytes or as arrays. The message uses any `names` of the outputs."""
    for number, (output, expected) in enumerate(zip(outputs, run.outputs, strict=True)):
        actual = np.frombuffer(output, expected.dtype) if isinstance(output, bytes) else output.ravel()
        wrong = np.flatnonzero(_differ(actual, expected.ravel()))
        if wrong.size:
            first = wrong[0]
            values = actual[first].item(), expected.flat[first].item()
            where = f'output {number} ("{names[number]}")' if names else f"output {number}"
            return Mismatch(where, _element(first, expected), *values, wrong.size, expected.size)
    return None


def _probe_mismatch(
    where: str, step: int, probe: Probe, pieces: list[tuple[int, bytes]], tensor: np.ndarray
) -> Mismatch | None:
    elements = probe.elements.ravel()
    expected = tensor.ravel()[elements]
    actual, reported = np.zeros(elements.size, probe.dtype), np.zeros(elements.size, bool)
    for offset, data in pieces:
        start = offset // actual.itemsize
        values = np.frombuffer(data, probe.dtype)[: max(0, elements.size - start)]
        actual[start : start + values.size] = values
        reported[start : start + values.size] = True
    wrong = np.flatnonzero(~reported | _differ(actual, expected))
    if not wrong.size:
        return None
    first = wrong[np.argmin(elements[wrong])]
    given = actual[first].item() if reported[first] else None
    return Mismatch(
        where, _element(elements[first], tensor), given, expected[first].item(), wrong.size, elements.size, step
    )


def _differ(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    if expected.dtype == np.float32:  # exact means the same bits, so -0.0 is not 0.0
        return actual.view(np.uint32) != expected.view(np.uint32)
    return actual != expected


def _element(flat_index: int, tensor: np.ndarray) -> tuple[int, ...]:
    return tuple(int(index) for index in np.unravel_index(flat_index, tensor.shape))
