"""The steps of a compiled model, and how their results line up with the tensors of its file."""

from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Probe:
    """How the bytes that a step reports line up with a tensor of the interpreter."""

    tensor: int  # index in the model file
    dtype: str  # of the reported elements
    elements: np.ndarray = field(repr=False)  # for each reported element, its flat index in the tensor
    rounded: bool = False  # they are computed floats made integers, so they may be a step off
    whole: bool = True  # it has all the tensor's elements, in their order
    shift: int = 0  # where windows overlap, each hop moves the tensor's values up by so many elements


@dataclass(frozen=True)
class Step:
    """One kernel: a layer, or several fused. Steps of one group take turns, row by row."""

    label: str  # as "CONV_2D+MAX_POOL_2D"
    layers: tuple[int, ...]  # positions of its operators in the model file
    shape: tuple[int, ...]  # of its result
    group: int
    macs: int  # as the model states them, whether or not they are all needed
    cycles: int  # the cost model's estimate for the back end's machine
    ram: int  # bytes of the arena in use while it runs
    flash: int  # its constants, and an estimate of its code
    probe: Probe | None
