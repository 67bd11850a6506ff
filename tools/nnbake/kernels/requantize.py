"""Changing the scale of integers that are too wide for a table."""

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.arithmetic.fixed_point import multiplier_words
from nnbake.kernels.kernel import Code, Kernel, elementwise, row_count


def requantize(source: Tensor, output: Tensor, above: float, below: float, limits: tuple[int, int]) -> Kernel:
    """Values from zero up are multiplied by `above`, and the others by `below`."""
    word = np.iinfo(np.int32)
    values = {
        "above": multiplier_words(above),
        "below": multiplier_words(below),
        "input_zero": source.zero_point,
        "output_zero": output.zero_point,
        "limits": [min(max(limit - output.zero_point, word.min), word.max) for limit in limits],
    }
    code = Code("kernels/requantize.c.j2", values, scalars={"width": output.size // row_count(output)})
    return elementwise([source], output, code, 22, code_bytes=100)
