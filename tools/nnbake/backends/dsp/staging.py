"""Staging for the DSP kernels, which widen four bytes at a time."""

from nnbake.backends.portable.staging import Staging, StagingCost
from nnbake.ir.problems import Convolution

_PADDING_CYCLES = 0.9


def staging_of(conv: Convolution, pitch: int) -> Staging:
    """Where pixels are whole words, they are left in the order that SXTB16 gives, and the weights follow suit."""
    shuffled = conv.source.itemsize == 1 and conv.depth % 4 == 0
    return Staging.of(conv.source, conv.x, conv.depth, pitch, shuffled)


def staging_cycles(staging: Staging, rows: int) -> float:
    if staging.dtype == "int16":
        cost = StagingCost(element=1.6, padding=_PADDING_CYCLES, pixel=40)
    elif staging.shuffled:
        cost = StagingCost(element=1.5, padding=_PADDING_CYCLES, pixel=6)
    elif staging.before % 2 or staging.source_pitch % 4:  # the words are not aligned
        cost = StagingCost(element=2.3, padding=_PADDING_CYCLES, pixel=10)
    else:
        cost = StagingCost(element=2.0, padding=_PADDING_CYCLES, pixel=10)
    return staging.cycles(rows, cost)
