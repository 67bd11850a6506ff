"""The base of every operator's attributes: the settings that are not tensors. Each operator's own are in `ops/`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from nnbake.ir.graph import Op


@dataclass(frozen=True, kw_only=True)
class Attributes:
    """An operator without settings has this class itself. A pass may replace attributes, but never their class."""

    @classmethod
    def of(cls, op: Op) -> Self:
        """Return the operator's attributes, which must be of this class, as in `Fused.of(op).activation`."""
        if not isinstance(op.attributes, cls):
            raise AttributeError(f"{op.kind} has {type(op.attributes).__name__} attributes, not {cls.__name__}")
        return op.attributes


class Activation(Enum):
    NONE = "none"
    RELU = "relu"
    RELU6 = "relu6"
    RELU_N1_TO_1 = "relu_n1_to_1"
    TANH = "tanh"
    SIGN_BIT = "sign_bit"


@dataclass(frozen=True, kw_only=True)
class Fused(Attributes):
    """The operator applies an activation function to its result."""

    activation: Activation = Activation.NONE
