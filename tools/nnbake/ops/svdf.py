"""SVDF: each filter projects the input to one feature, and weighs the last few values of that feature."""

import numpy as np

from nnbake.ir import Op, Tensor
from nnbake.ir.arithmetic.fixed_point import multiplier_words
from nnbake.ir.ops.svdf import SvdfAttributes
from nnbake.kernels import Code, Kernel, Lowered, Variant
from nnbake.kernels.kernel import call_cycles
from nnbake.kernels.projection import Projection
from nnbake.kernels.tiles import WIDEN_BYTES, grouped, widen_cycles
from nnbake.ops.registry import operator

_CODE_BYTES = 330


@operator("SVDF")
def lower_svdf(op: Op) -> Lowered:
    """LiteRT leaves the ReLU to the output's zero point."""
    (source, features, time, _, state), output, bias = op.inputs, op.outputs[0], op.optional(3)
    (batches, depth), filters, units = source.shape, len(time.values), output.size // source.shape[0]
    matrix = grouped(features.values, 4).reshape(-1, depth)
    projection = Projection(matrix, np.full(4, source.scale * features.scale / state.scale), source.zero_point)
    delays = _delay_order(time.values)
    history = Tensor(state.name, (batches, filters, delays.shape[1]), "int32", variable=True)

    multiplier, exponent = multiplier_words(state.scale * time.scale / output.scale)
    values = {
        "depth": depth,
        "filters": filters,
        "words": delays.shape[1],
        "rank": SvdfAttributes.of(op).rank,
        "batches": batches,
    }
    offsets = bias.values.ravel() if bias else np.zeros(units, np.int32)
    words = np.array([source.zero_point, output.zero_point, multiplier, exponent, *offsets], np.int32)

    def variant(packed: bool) -> Variant:
        method = projection.for_one_vector(packed)
        constants = {"features": method.stream(), "delays": delays, "parameters": words}
        code = Code("kernels/svdf.c.j2", values | {"method": method}, constants)
        code_bytes = method.code_bytes + WIDEN_BYTES + _CODE_BYTES
        cycles = widen_cycles(depth) + method.cycles(1) + 6.6 * delays.size + 10 * filters + 22 * units + 60
        flash = code_bytes + sum(constant.nbytes for constant in constants.values())
        scratch = 2 * len(matrix) + max(4 * method.tile.pairs + method.scratch, 4 * filters)
        overwrites = (0,) if batches == 1 else ()
        return Variant(lambda: code, batches * cycles + call_cycles(code_bytes), flash, scratch, overwrites)

    variants = [variant(False)] + ([variant(True)] if projection.packing else [])
    return [
        Kernel([source], output, lambda band: variants, state=[history], macs=batches * (features.size + time.size))
    ]


def _delay_order(weights: np.ndarray) -> np.ndarray:
    """Word j of a filter holds steps j and j + half, so that a delay of one step moves whole words."""
    padded = np.pad(weights, ((0, 0), (weights.shape[1] % 2, 0)))
    halves = padded.reshape(len(weights), 2, -1).swapaxes(1, 2)
    return np.ascontiguousarray(halves).view(np.int32)[..., 0]
