"""A 1x1 convolution from one int8 channel is a table of 256 pixels.

Each channel is monotone in the input, so max pooling after it needs only the window's least and greatest input.
"""

from functools import partial

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.arithmetic.rescale import Rescale
from nnbake.ir.sliding import Axis, rows_of
from nnbake.kernels.conv import Conv
from nnbake.kernels.kernel import GREATEST_OFFSET, Code, Kernel, Variant, call_cycles
from nnbake.kernels.rescale_forms import Form, cheapest_form

LARGEST_WINDOW = 16
_MOST_TABLED_CHANNELS = 64


def is_spread(source: Tensor, y: Axis, x: Axis) -> bool:
    return source.dtype == "int8" and source.shape[3] == 1 and all(a.taps == 1 and not a.is_padded for a in (y, x))


def spread_variants(conv: Conv, band: int) -> list[Variant]:
    if not is_spread(conv.source, conv.y, conv.x):
        return []
    return _variants(conv.source, conv.output, conv.filters.ravel(), conv.form, conv.y, conv.x, band)


def spread_kernel(source: Tensor, output: Tensor, weights: np.ndarray, rescale: Rescale, y: Axis, x: Axis) -> Kernel:
    """The axes are those of the pooling window, which must have no padding."""
    variants = partial(_variants, source, output, weights, cheapest_form(rescale), y, x)
    return Kernel([source], output, variants, rows_of(y, source.shape[0]))


def _variants(
    source: Tensor, output: Tensor, weights: np.ndarray, form: Form, y: Axis, x: Axis, band: int
) -> list[Variant]:
    count, taps, pixels = len(weights), y.taps * x.taps, output.size // len(weights)
    weights, rescale = weights.astype(np.int64), form.rescale
    values = {"y": y, "x": x, "count": count, "form": form}

    def tabled() -> Code:
        inputs = np.arange(256).astype(np.int8).astype(np.int64) - source.zero_point
        table = rescale.apply(rescale.bias[:, None] + weights[:, None] * inputs).T
        return Code("kernels/spread_table.c.j2", values, {"table": table.astype(np.int8)})

    def computed() -> Code:
        rows = np.column_stack([weights, form.bias - weights * source.zero_point, form.words])
        return Code("kernels/spread.c.j2", values, {"channels": rows.astype(np.int32)})

    offers = [(computed, 8.0 * taps + 20 + count * (22 + form.cycles), 200 + 16 * count)]
    if 4 <= count <= _MOST_TABLED_CHANNELS and y.taps * x.length <= GREATEST_OFFSET:
        lookup = -(-count // 4) * (4.5 if taps == 1 else 10.5)
        offers.append((tabled, 5 * taps + 6 + lookup, 100 + 20 * taps + 7 * count + 256 * count))

    calls = -(-y.outputs // band) * call_cycles(250)
    return [Variant(code, pixels * cycles + calls, flash) for code, cycles, flash in offers]
