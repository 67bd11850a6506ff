"""How an operator goes from float to integers. Whether it then has an int8 or int16 form is for its checks to say."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nnbake.ir import Op, Quantization

Range = tuple[float, float]  # the least and the greatest real value

EVERYTHING: Range = (-math.inf, math.inf)
PROBABILITIES = {"int8": Quantization.of(2**-8, -128), "int16": Quantization.of(2**-15)}
SIGNED_FRACTIONS = {"int8": Quantization.of(2**-7), "int16": Quantization.of(2**-15)}


@dataclass(frozen=True)
class QuantizationRule:
    """By default each float input and output gets the scale and zero point that span its own calibrated range."""

    # The outputs' scale and zero point for each type, where the runtime prescribes them.
    fixed_output: Mapping[str, Quantization] = field(default_factory=dict)
    # Inputs and outputs share one scale and zero point.
    keeps_scale: bool = False
    # Each output is one of the inputs, so values that no later operator needs may be clipped before this one.
    selects: bool = False
    # Given the type, the range of inputs outside which the output no longer changes.
    sensitive_range: Callable[[Op, str], Range] = lambda op, dtype: EVERYTHING
    # If the second input is weights: their axis that has a scale for each output channel.
    weight_axis: int | None = None
    # It is left in float, although it has an integer form.
    stays_float: bool = False


KEEPS_SCALE = QuantizationRule(keeps_scale=True)
SELECTS = QuantizationRule(keeps_scale=True, selects=True)
STAYS_FLOAT = QuantizationRule(stays_float=True)


def flat_outside(low: float, high: float) -> QuantizationRule:
    """Return the rule of a function that is constant below one input and above another."""
    return QuantizationRule(sensitive_range=lambda op, dtype: (low, high))
