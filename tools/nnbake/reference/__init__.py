"""The definition of "exact": LiteRT's reference kernels, inputs to try, and the comparison with them."""

from nnbake.reference.compare import Mismatch, layer_mismatch, output_mismatch, probed_tensors
from nnbake.reference.interpreter import NAME, Run, run_reference, start_reference
from nnbake.reference.samples import sample_inputs

__all__ = [
    "NAME",
    "Mismatch",
    "Run",
    "layer_mismatch",
    "output_mismatch",
    "probed_tensors",
    "run_reference",
    "sample_inputs",
    "start_reference",
]
