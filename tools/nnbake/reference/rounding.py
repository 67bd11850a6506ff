"""Comparing models that round computed floats to integers.

A float that is close can still round to the neighbouring integer, and the layers after it then differ by more than
any tolerance. So the interpreter goes on from the integers that the generated code really got.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from nnbake.ir.steps import Step
from nnbake.reference.compare import Report, reported_values
from nnbake.reference.interpreter import Run, run_reference
from nnbake.tflite.editor import Editor


def rounds_floats(steps: Iterable[Step]) -> bool:
    return any(step.probe and step.probe.rounded for step in steps)


def run_from_reports(
    model: bytes,
    steps: Sequence[Step],
    inputs: Sequence[Sequence[np.ndarray]],
    reports: Sequence[Sequence[Report]],
    *,
    reset: bool | Iterable[int],
    tensors: Iterable[int],
) -> list[Run]:
    """This is `run_reference` for runs that have been observed, each with its reports."""
    rounded = {number: step.probe for number, step in enumerate(steps) if step.probe and step.probe.rounded}
    if rounded:
        file = Editor(model)
        for probe in rounded.values():
            file.read_from_new_input(probe.tensor)
        model = file.result()
    extended = [
        [*values, *(reported_values(number, probe, observed)[0] for number, probe in rounded.items())]
        for values, observed in zip(inputs, reports, strict=True)
    ]
    return run_reference(model, extended, reset=reset, tensors=tensors)
