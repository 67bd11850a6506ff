"""Max and average pooling, several channels to a word."""

from typing import Any

import numpy as np

from nnbake.ir import Tensor
from nnbake.ir.sliding import Axis, rows_of
from nnbake.kernels.kernel import GREATEST_OFFSET, Code, Kernel, Variant, call_cycles

_LARGEST_SUMMED_WINDOW = 256  # int8 values that a 16-bit lane can total
_LARGEST_UNROLLED_WINDOW = 9
_CODE_BYTES = 300


def pool_kernel(source: Tensor, output: Tensor, average: bool, limits: tuple[int, int], y: Axis, x: Axis) -> Kernel:
    bounds = np.iinfo(source.dtype)
    values: dict[str, Any] = {"y": y, "x": x, "source": source, "average": average}
    values["limits"] = None if limits == (bounds.min, bounds.max) else limits
    pixel = source.shape[3] * source.itemsize
    sums_fit = not average or source.dtype == "int8"
    near = y.taps * x.length * pixel <= GREATEST_OFFSET
    plain = not (y.is_padded or x.is_padded or values["limits"])
    if plain and near and sums_fit and pixel >= 4 and 1 < y.taps * x.taps <= _LARGEST_UNROLLED_WINDOW:
        code, pixel_cycles = _unrolled(values, pixel, y.taps * x.taps, average)
    else:
        code, pixel_cycles = _any_window(values, source, y, x, average)
    cycles = output.size // source.shape[3] * pixel_cycles
    # A word that steps back would read again what has been overwritten.
    in_place = (0,) * (plain and pixel % 16 == 0)

    def variants(band: int) -> list[Variant]:
        calls = -(-y.outputs // band) * call_cycles(_CODE_BYTES)
        return [Variant(lambda: code, cycles + calls, _CODE_BYTES, overwrites=in_place)]

    return Kernel([source], output, variants, rows_of(y, source.shape[0]))


def _unrolled(values: dict[str, Any], pixel: int, taps: int, average: bool) -> tuple[Code, float]:
    words = pixel // 4
    body = max(n for n in (1, 2, 3, 4) if words % n == 0 and n * (taps + 4 * average) <= 16)
    word_cycles = 3 * taps + (13 if average else 0)
    cycles = -(-pixel // 4) * word_cycles + words // body * 5 * (words > body) + 5
    return Code("kernels/pool_unrolled.c.j2", values | {"body": body}), cycles


def _any_window(values: dict[str, Any], source: Tensor, y: Axis, x: Axis, average: bool) -> tuple[Code, float]:
    depth, taps = source.shape[3], y.taps * x.taps
    words = min(depth * source.itemsize // 4, 2 if average else 4)
    if average and (source.dtype != "int8" or taps > _LARGEST_SUMMED_WINDOW):
        words = 0
    channels = 4 * words // source.itemsize or 1
    finish = 18 * channels if average else 2 * words
    chunk = taps * (3 * words + 5 if words else 7) + 6 * y.taps + finish + 30 * bool(words)
    return Code("kernels/pool.c.j2", values | {"words": words, "channels": channels}), -(
        -depth // channels
    ) * chunk + 20
