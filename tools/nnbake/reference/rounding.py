"""Letting the interpreter go on from the values that the generated code really got.

A float that is close can still round to the neighbouring integer, and the layers after it then differ by more than any
tolerance. So can those after a layer that amplifies rounding errors, as a normalisation of equal values does.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from nnbake.common.litert import Run
from nnbake.ir.steps import Step
from nnbake.reference.compare import Report, reported_values
from nnbake.reference.interpreter import run_reference
from nnbake.tflite.editor import Editor


class KeptRows:
    """Where windows overlap, a hop reports only the rows that it computed. This remembers those of the hops before."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._probes = [(number, step.probe) for number, step in enumerate(steps) if step.probe and step.probe.shift]
        self._tensors: dict[int, np.ndarray] = {}
        self._shifts = {probe.tensor: probe.shift for _, probe in self._probes}
        for _, probe in sorted(self._probes, key=lambda each: each[1].elements.max()):
            self._tensors[probe.tensor] = np.zeros(probe.elements.max() + 1, probe.dtype)

    def follow(self, hops: Iterable[Sequence[Report]]) -> dict[int, np.ndarray]:
        """Take in the reports of some hops, and return the flat tensors of the window that the last one ended.

        Rows that no hop computes stay zero, or are left off the end. Nothing that is reported depends on them.
        """
        for reports in hops:
            self._tensors = {index: np.roll(values, -self._shifts[index]) for index, values in self._tensors.items()}
            for number, probe in self._probes:
                self._tensors[probe.tensor][probe.elements.ravel()] = reported_values(number, probe, reports)[0]
        return self._tensors


def run_from_reports(
    model: bytes,
    steps: Sequence[Step],
    inputs: Sequence[Sequence[np.ndarray]],
    reports: Sequence[Sequence[Report]],
    *,
    reset: bool | Iterable[int],
    tensors: Iterable[int],
    every_layer: bool = False,
    kept: Sequence[Mapping[int, np.ndarray]] = (),
) -> list[Run]:
    """This is `run_reference` for observed runs. It takes over the rounded floats, or the results of `every_layer`.

    `kept` has what `KeptRows.follow` gave for each run.
    """
    probes = {step.probe.tensor: (number, step.probe) for number, step in enumerate(steps) if step.probe}
    wanted = [(number, probe) for number, probe in probes.values() if every_layer or probe.rounded]
    extended, file = list(map(list, inputs)), Editor(model)
    for number, probe in wanted:
        if probe.whole:
            given = [reported_values(number, probe, observed)[0] for observed in reports]
        elif probe.shift and kept:
            size = math.prod(file.main.tensors[probe.tensor].shape)
            given = [np.pad(each[probe.tensor], (0, size - each[probe.tensor].size)) for each in kept]
        else:
            continue
        file.read_from_new_input(probe.tensor)
        for values, tensor in zip(extended, given, strict=True):
            values.append(tensor)
    return run_reference(file.result() if wanted else model, extended, reset=reset, tensors=tensors)
