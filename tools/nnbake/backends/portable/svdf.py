"""SVDF: a projection, then a pass that delays and weighs each filter's history."""

import numpy as np

from nnbake.backends.kernel import Code, Kernel, Variant
from nnbake.backends.machine import Machine
from nnbake.backends.portable.projection import Offer, Projector
from nnbake.backends.portable.projectors import offer_in_c
from nnbake.backends.portable.weights import in_words
from nnbake.ir import Tensor
from nnbake.ir.arithmetic.fixed_point import multiplier_words
from nnbake.ir.problems import Svdf

_CODE_BYTES = 330
_FILTER_CYCLES = 10
_UNIT_CYCLES = 22
_BATCH_CYCLES = 60


def svdf(problem: Svdf, machine: Machine, offer: Offer = offer_in_c, cycles_each_word: float = 19) -> Kernel:
    """`cycles_each_word` is what svdf_memory takes for two steps of one filter's history."""
    source, output, delays = problem.source, problem.output, _delay_order(problem.time_weights)
    (batches, depth), (filters, words), rows = source.shape, delays.shape, len(problem.features.matrix)
    history = Tensor(problem.state.name, (batches, filters, words), "int32", variable=True)
    values = {"depth": depth, "filters": filters, "words": words, "rank": problem.rank, "batches": batches}
    scaling = source.zero_point, output.zero_point, *multiplier_words(problem.scale)
    parameters = np.array([*scaling, *problem.bias], np.int32)
    weighing = cycles_each_word * delays.size + _FILTER_CYCLES * filters + _UNIT_CYCLES * len(problem.bias)

    def variant(projector: Projector) -> Variant:
        constants = {"features": projector.stream(), "delays": delays, "parameters": parameters}
        code = Code("svdf", values | {"projector": projector, "rows": rows}, constants)
        code_bytes = projector.code_bytes + projector.widen_code_bytes + _CODE_BYTES
        cycles = batches * (projector.widen_cycles + projector.cycles(1) + weighing + _BATCH_CYCLES)
        scratch = 2 * rows + max(4 * projector.vector_words + projector.scratch, 4 * filters)
        flash, overwrites = code_bytes + code.constant_bytes, (0,) if batches == 1 else ()
        return Variant(lambda: code, cycles + machine.call(code_bytes), flash, scratch, overwrites)

    variants = [variant(projectors.single) for projectors in offer(problem.features, machine)]
    return Kernel(problem, lambda band: variants, state=[history])


def _delay_order(weights: np.ndarray) -> np.ndarray:
    """Word j of a filter holds steps j and j + half, so that a delay of one step moves whole words."""
    padded = np.pad(weights, ((0, 0), (weights.shape[1] % 2, 0)))
    return in_words(padded.reshape(len(weights), 2, -1).swapaxes(1, 2))[..., 0]
