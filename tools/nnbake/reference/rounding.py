"""Letting the interpreter go on from the values that the generated code really got.

A float that is close can still round to the neighbouring integer, and the layers after it then differ by more than any
tolerance. So can those after a layer that amplifies rounding errors, as a normalisation of equal values does.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from nnbake.common.litert import Run
from nnbake.ir.steps import Step
from nnbake.reference.compare import Report, reported_values
from nnbake.reference.interpreter import run_reference
from nnbake.tflite.editor import Editor


def run_from_reports(
    model: bytes,
    steps: Sequence[Step],
    inputs: Sequence[Sequence[np.ndarray]],
    reports: Sequence[Sequence[Report]],
    *,
    reset: bool | Iterable[int],
    tensors: Iterable[int],
    every_layer: bool = False,
) -> list[Run]:
    """This is `run_reference` for observed runs. It takes over the rounded floats, or the results of `every_layer`."""
    probes = {step.probe.tensor: (number, step.probe) for number, step in enumerate(steps) if step.probe}
    taken = [(number, probe) for number, probe in probes.values() if probe.whole and (every_layer or probe.rounded)]
    if taken:
        file = Editor(model)
        for _, probe in taken:
            file.read_from_new_input(probe.tensor)
        model = file.result()
    extended = [
        [*values, *(reported_values(number, probe, observed)[0] for number, probe in taken)]
        for values, observed in zip(inputs, reports, strict=True)
    ]
    return run_reference(model, extended, reset=reset, tensors=tensors)
