"""The definition of "exact": LiteRT's reference kernels, inputs to try, and the comparison with them."""

from nnbake.common.litert import Run
from nnbake.reference.compare import TOLERANCE, Comparison, Mismatch, probed_tensors
from nnbake.reference.interpreter import NAME, first_outputs, run_reference, start_reference
from nnbake.reference.rounding import KeptRows, run_from_reports
from nnbake.reference.samples import sample_inputs

__all__ = [
    "NAME",
    "TOLERANCE",
    "Comparison",
    "KeptRows",
    "Mismatch",
    "Run",
    "first_outputs",
    "probed_tensors",
    "run_from_reports",
    "run_reference",
    "sample_inputs",
    "start_reference",
]
