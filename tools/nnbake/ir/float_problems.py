"""The problems that operators on float32 are lowered to. Copies are the same for every type."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nnbake.ir.attributes import Activation
from nnbake.ir.graph import Tensor
from nnbake.ir.problems import PixelByPixel, Problem, Sliding


@dataclass(frozen=True, eq=False)
class Weights:
    """There is a row for each output channel. With `scales`, each value is an int8 times its row's scale."""

    matrix: np.ndarray  # float32
    bias: np.ndarray
    scales: np.ndarray | None = None

    @property
    def encoding(self) -> Literal["int8", "float16", "float32"]:
        """This is the smallest type that holds every weight exactly."""
        if self.scales is not None:
            return "int8"
        with np.errstate(over="ignore"):
            halves = self.matrix.astype(np.float16)
        return "float16" if np.isfinite(halves).all() and np.array_equal(halves, self.matrix) else "float32"

    def encoded(self) -> np.ndarray:
        if self.scales is None:
            return self.matrix.astype(self.encoding)
        return np.rint(self.matrix / self.scales[:, None]).astype(np.int8)

    def rows(self, taken: np.ndarray | slice) -> Weights:
        scales = None if self.scales is None else self.scales[taken]
        return replace(self, matrix=self.matrix[taken], bias=self.bias[taken], scales=scales)


@dataclass(frozen=True, eq=False)
class FloatConvolution(Sliding):
    """A row of weights runs over y taps, x taps and, unless the convolution is depthwise, input channels."""

    weights: Weights
    activation: Activation
    depthwise: bool = False

    @property
    def depth(self) -> int:
        if self.depthwise:
            return self.source.shape[-1]
        return self.weights.matrix.shape[1] // (self.y.taps * self.x.taps)

    def takes_part(self, tensor: Tensor, run: int) -> bool:
        return super().takes_part(tensor, run) and (tensor is self.output or run == self.depth)


@dataclass(frozen=True, eq=False)
class FloatMatrixVector(Problem):
    weights: Weights
    activation: Activation


@dataclass(frozen=True, eq=False)
class FloatMatrixProduct(Problem):
    """Each matrix of the source is multiplied by one of `other`, whose axes are [inner, column] unless transposed."""

    other: Tensor
    pairs: np.ndarray  # for each matrix of the output, which of the source's and which of the other's it takes
    transposed: bool

    @property
    def inputs(self) -> list[Tensor]:
        return [self.source, self.other]


@dataclass(frozen=True, eq=False)
class FloatLstm(Problem):
    """The source holds each step's gates as its input alone makes them, with each unit's four side by side."""

    hidden: Tensor
    cell: Tensor
    from_hidden: Weights
    time_major: bool
    cell_clip: float
    last_only: bool


@dataclass(frozen=True, eq=False)
class FloatSvdf(Problem):
    """The source holds each filter's newest feature."""

    state: Tensor
    time_weights: np.ndarray  # filter, step
    bias: np.ndarray
    activation: Activation


@dataclass(frozen=True, eq=False)
class FloatPooling(Sliding):
    reduction: Literal["max", "average", "l2"]
    activation: Activation


@dataclass(frozen=True, eq=False)
class FloatUnary(PixelByPixel):
    function: str  # the operator's name in lower case, or "gelu_tanh"
    slope: float = 0.0  # of a leaky ReLU


@dataclass(frozen=True, eq=False)
class FloatBinary(PixelByPixel):
    """Two tensors are combined element by element, with broadcasting."""

    other: Tensor
    function: str  # the operator's name in lower case
    activation: Activation = Activation.NONE

    @property
    def inputs(self) -> list[Tensor]:
        return [self.source, self.other]


@dataclass(frozen=True, eq=False)
class FloatNormalisation(Problem):
    """Each vector along the last axis is normalised by itself."""

    function: Literal["softmax", "log_softmax", "l2"]
    beta: float = 1.0


@dataclass(frozen=True, eq=False)
class FloatReduction(Problem):
    axes: frozenset[int]
    function: Literal["sum", "mean", "product"]


@dataclass(frozen=True, eq=False)
class FloatCumulativeSum(Problem):
    axis: int
    exclusive: bool
    reverse: bool


@dataclass(frozen=True, eq=False)
class FloatBilinear(Problem):
    """For each output position along an axis there are two input positions, and the weight of the second."""

    down: tuple[np.ndarray, np.ndarray]
    across: tuple[np.ndarray, np.ndarray]
