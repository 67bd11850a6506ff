"""What operators are lowered to: arithmetic and copies, fully specified, with no word on how a core should do them.

A back end turns each problem into a kernel. `View` and `Join` only say that tensors share bytes, and need none.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from nnbake.ir.arithmetic.rescale import Rescale
from nnbake.ir.graph import Tensor
from nnbake.ir.loop_nest import LoopNest
from nnbake.ir.sliding import Axis

Limits = tuple[int, int]  # the least and the greatest value that an output may take
Operation = Literal["add", "subtract", "multiply", "divide", "squared_difference", "prelu", "maximum", "minimum"]
LARGEST_EXPANSION_WINDOW = 16  # pixels


@dataclass(eq=False, kw_only=True)
class Part(Tensor):
    """The tensor lies inside `whole`: a `run` of its elements starts at `start`, and at every `pitch` after that."""

    whole: Tensor
    start: int
    run: int
    pitch: int

    @property
    def nbytes(self) -> int:
        """The planner counts the gaps too, so that a part's rows line up with those of the whole."""
        return self.whole.nbytes


def pitch_of(tensor: Tensor, run: int) -> int:
    """The elements from one pixel to the next, where a pixel holds `run` of them."""
    return tensor.pitch if isinstance(tensor, Part) else run


def row_count(tensor: Tensor) -> int:
    """Rows run along the first axis that is longer than 1, channels apart."""
    return next((length for length in tensor.shape[:-1] if length > 1), 1)


@dataclass(frozen=True)
class View:
    """The tensor is the bytes of `base` from `offset`."""

    tensor: Tensor
    base: Tensor
    offset: int = 0


@dataclass(frozen=True)
class Join:
    """The tensor takes a run from each of its parts in turn, and does so `turns` times."""

    tensor: Tensor
    parts: list[Tensor]
    turns: int = 1
    layers: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Problem:
    source: Tensor
    output: Tensor
    _: KW_ONLY
    label: str = ""  # as "CONV_2D+MAX_POOL_2D"
    layers: tuple[int, ...] = ()  # positions in the file of the operators that it stands for
    macs: int = 0
    sharers: int = 1  # problems with the same constants, such as the steps of an unrolled layer

    @property
    def inputs(self) -> list[Tensor]:
        return [self.source]

    @property
    def description(self) -> str:
        numbers = ", ".join(map(str, dict.fromkeys(self.layers)))
        return f"layer {numbers} ({self.label})" if numbers else self.label

    def takes_part(self, tensor: Tensor, run: int) -> bool:
        """Every back end must then be able to read or write `tensor` as a `Part` with this run."""
        return False


Lowered = Sequence[Problem | View | Join]


@dataclass(frozen=True, eq=False)
class PixelByPixel(Problem):
    def takes_part(self, tensor: Tensor, run: int) -> bool:
        return tensor.shape[-1:] == (run,)


@dataclass(frozen=True, eq=False)
class Sliding(PixelByPixel):
    """A window slides over the source. Bands of the output run along `y`."""

    y: Axis
    x: Axis

    @property
    def channels(self) -> int:
        return self.output.shape[-1]

    @property
    def batches(self) -> int:
        return self.output.size // (self.y.outputs * self.x.outputs * self.channels)

    @property
    def output_pitch(self) -> int:
        return pitch_of(self.output, self.channels)

    @property
    def depth(self) -> int:
        """The source has this many channels."""
        return self.source.shape[-1]

    @property
    def source_pitch(self) -> int:
        return pitch_of(self.source, self.depth)


@dataclass(frozen=True, eq=False)
class Convolution(Sliding):
    """Each output channel weighs every input channel. A dense layer on several vectors is one with 1x1 filters."""

    filters: np.ndarray  # output channel, y tap, x tap, input channel
    rescale: Rescale

    @property
    def depth(self) -> int:
        return self.filters.shape[3]

    def takes_part(self, tensor: Tensor, run: int) -> bool:
        return super().takes_part(tensor, run) and (tensor is self.output or run == self.depth)


@dataclass(frozen=True, eq=False)
class Depthwise(Sliding):
    """Each input channel is filtered by itself, into `multiplier` neighbouring output channels."""

    filters: np.ndarray  # output channel, y tap, x tap
    rescale: Rescale

    @property
    def multiplier(self) -> int:
        return self.channels // self.depth


@dataclass(frozen=True, eq=False)
class Pooling(Sliding):
    average: bool
    limits: Limits


@dataclass(frozen=True, eq=False)
class Expansion(Sliding):
    """A 1x1 convolution from one int8 channel, then max pooling over the window, which has no padding."""

    weights: np.ndarray  # one for each output channel
    rescale: Rescale

    def takes_part(self, tensor: Tensor, run: int) -> bool:
        return tensor is self.output and super().takes_part(tensor, run)


def expands_one_channel(source: Tensor, y: Axis, x: Axis) -> bool:
    """Whether a convolution with this geometry is an `Expansion` with nothing to pool."""
    return source.dtype == "int8" and source.shape[-1] == 1 and all(a.taps == 1 and not a.is_padded for a in (y, x))


@dataclass(frozen=True, eq=False)
class MatrixVector(Problem):
    matrix: np.ndarray  # a row for each output
    rescale: Rescale


@dataclass(frozen=True, eq=False)
class MatrixProduct(Problem):
    """Each matrix of the source is multiplied by one of `other`."""

    other: Tensor
    sizes: tuple[int, int, int]  # a product's rows, the terms in each of its sums, and its columns
    transposed: tuple[bool, bool]  # as the two are stored
    pairs: np.ndarray  # for each matrix of the output, which of the source's and which of the other's it takes
    rescale: Rescale

    @property
    def inputs(self) -> list[Tensor]:
        return [self.source, self.other]

    @property
    def row_steps(self) -> tuple[int, int]:
        """The elements from one row of the source to the next, and from one term to the next within a row."""
        return (1, self.sizes[0]) if self.transposed[0] else (self.sizes[1], 1)

    @property
    def column_steps(self) -> tuple[int, int]:
        """The same for the columns of `other`."""
        return (self.sizes[1], 1) if self.transposed[1] else (1, self.sizes[2])


@dataclass(frozen=True, eq=False)
class Projection:
    """A matrix product that is rescaled to saturated int16, as an LSTM's gates and an SVDF's features are.

    The rows come in fours, and row r has scale r % 4.
    """

    matrix: np.ndarray
    scales: np.ndarray
    zero_point: int  # of the vector
    bias: np.ndarray | None = None
    # If this is given, the results are added to the int16 that are there, whose magnitudes it bounds for each scale.
    largest_addends: np.ndarray | None = None

    @property
    def accumulates(self) -> bool:
        return self.largest_addends is not None

    @cached_property
    def largest_sums(self) -> np.ndarray:
        """No row's sum has a greater magnitude, over all of the inputs or over some."""
        above, below = 127 - self.zero_point, 128 + self.zero_point
        gains, losses = (np.maximum(sign * self.matrix.astype(np.int32), 0).sum(1, np.int64) for sign in (1, -1))
        products = np.maximum(gains * above + losses * below, gains * below + losses * above)
        return products if self.bias is None else products + np.abs(self.bias.astype(np.int64))

    @cached_property
    def largest_results(self) -> np.ndarray:
        """For each scale, this bounds the results before they saturate. The 2 allows for both roundings."""
        own = self.largest_sums.reshape(-1, 4).max(0) * self.scales.astype(np.float64) + 2
        return own if self.largest_addends is None else own + self.largest_addends

    @property
    def may_saturate(self) -> list[bool]:
        """There is one for each scale."""
        return [bool(largest > np.iinfo(np.int16).max) for largest in self.largest_results]


@dataclass(frozen=True, eq=False)
class Lstm(Problem):
    """In both projections, each unit's input, forget, candidate and output gates are neighbouring rows."""

    hidden: Tensor
    cell: Tensor
    gated: Tensor  # holds no values, but has the scale and zero point of the gated output
    from_input: Projection
    from_hidden: Projection
    time_major: bool
    cell_clip: float
    last_only: bool  # the output is the last time step alone
    # The layers of one model can share an activation table, which has to suit them all.
    finest_cell_scale: float = 1.0
    table_share: float = 1.0  # the part of that table's flash that is put down to this layer


@dataclass(frozen=True, eq=False)
class Svdf(Problem):
    """Each filter projects the input to one feature, and weighs the last few values of that feature."""

    state: Tensor
    features: Projection
    time_weights: np.ndarray  # filter, step
    bias: np.ndarray
    rank: int
    scale: float  # from the sums to the output


@dataclass(frozen=True, eq=False)
class Binary(PixelByPixel):
    """Two tensors are combined element by element, with broadcasting."""

    other: Tensor
    operation: Operation
    limits: Limits
    shifts: tuple[int, ...] = ()  # if given, a sum or difference rescales its inputs by these shifts alone

    @property
    def inputs(self) -> list[Tensor]:
        return [self.source, self.other]


@dataclass(frozen=True, eq=False)
class Lookup(PixelByPixel):
    """Each byte is replaced by its entry in a table of 256."""

    table: np.ndarray


@dataclass(frozen=True, eq=False)
class Requantize(Problem):
    """Integers are multiplied by `above` from the zero point up, and otherwise by `below`."""

    above: float
    below: float
    limits: Limits


@dataclass(frozen=True, eq=False)
class Quantize(Problem):
    """Floats become integers."""


@dataclass(frozen=True, eq=False)
class Dequantize(Problem):
    """Integers become floats."""


@dataclass(frozen=True, eq=False)
class Sigmoid16(Problem):
    """The logistic function or tanh of int16, interpolated between knots that lie 1/24 apart."""

    tanh: bool
    knots: np.ndarray
    multiplier: int  # these two bring an input to units of 1 / (3 * 4096)
    shift: int


@dataclass(frozen=True, eq=False)
class Curve16(Problem):
    """A function of int16 is interpolated between 513 knots."""

    knots: np.ndarray
    least: int  # lower inputs count as this


@dataclass(frozen=True, eq=False)
class UnitVectors(Problem):
    """Each vector of bytes along the last axis is divided by its length."""


@dataclass(frozen=True, eq=False)
class LogSoftmax(Problem):
    """Bytes become logarithms of probabilities along the last axis."""

    exponentials: np.ndarray  # as for Softmax
    multiplier: int  # these two give a distance from the largest input 26 fraction bits
    exponent: int
    radius: int  # greater distances give the lowest output


@dataclass(frozen=True, eq=False)
class Softmax(Problem):
    """Bytes become probabilities along the last axis."""

    exponentials: np.ndarray  # for each distance from the largest input; the last serves all greater ones


@dataclass(frozen=True, eq=False)
class Softmax16(Problem):
    """int16 become probabilities along the last axis, by interpolating exp and the reciprocal."""

    step: float  # from a distance below the largest input to the domain of `exp_knots`
    exp_knots: np.ndarray
    reciprocal_knots: np.ndarray


@dataclass(frozen=True, eq=False)
class Sum(Problem):
    """The sums along some axes are rescaled as by LiteRT's MultiplyByQuantizedMultiplier."""

    axes: frozenset[int]
    multiplier: int
    exponent: int


@dataclass(frozen=True, eq=False)
class Extreme(Problem):
    """The output is the greatest or least value along some axes, or else its position along one."""

    axes: frozenset[int]
    greatest: bool
    position: bool


@dataclass(frozen=True, eq=False)
class Bilinear(Problem):
    """Each row of `down` and `across` holds two input positions, and the weight of the second in 1024ths."""

    down: np.ndarray
    across: np.ndarray


@dataclass(frozen=True, eq=False)
class Gather(Problem):
    """Elements are copied into another order, as for slices, transposes and padding."""

    origins: np.ndarray  # for each output element, its flat position in the source, or PADDING
    padding: float = 0

    def loop_nest(self) -> LoopNest:
        return LoopNest.of(self.origins, row_count(self.output), row_count(self.source), self.source.size)


@dataclass(frozen=True, eq=False)
class Copy(PixelByPixel):
    """Elements are copied in their order, where no view can serve."""


@dataclass(frozen=True, eq=False)
class ShiftIn(Problem):
    """The output is state: its oldest elements are dropped, and the source's are appended."""
