"""The page of supported operators, made from their definitions."""

import textwrap
from collections import defaultdict

from nnbake.ir.ops import (
    OPERATORS,
    checks,
    convolution,
    lstm,
    movement,
    reductions,
    reordering,
    resize,
    softmax,
    svdf,
    weighted,
)
from nnbake.ir.ops.floats import FLOAT_CHECKS
from nnbake.ir.ops.plain_integers import PLAIN_INTEGER_KINDS

_INTRODUCTION = """\
# Supported operators

This page gives each operator's types and the main rules. `nnbake analyze` states every rule that a layer of your model
breaks, such as a bound on its scales. Operators that no output depends on are ignored.

`python -m nnbake.report.operators > docs/operators.md` makes this page from the compiler's checks.
"""

_RULES_INTRODUCTION = """\
## Main rules

A quantized activation must have one scale, and most operators need the zero point 0 for int16.
"""

_ALL_TYPES = "int8, uint8, int16 or float32"
_BYTES = "int8, uint8 or float32"
_SIGNED = "int8, int16 or float32"
_INT8 = "int8 or float32"
_FLOAT = "float32 only"
_MOVING = "Moving data of any type"
_OTHER = "Converting, comparing and selecting"
_INDICES = "Also on int32 with no scale"
_FOLDED = "Worked out when compiling"

# An operator's section follows from the check that it applies to its integer types.
_SECTION_OF_CHECK = {
    checks.one_scaled_type: _ALL_TYPES,
    checks.all_bytes_or_int16: _ALL_TYPES,
    reductions.one_integer_type: _ALL_TYPES,
    softmax.softmax_types: _ALL_TYPES,
    checks.all_bytes: _BYTES,
    reductions.integers_to_positions: _BYTES,
    checks.int8_or_int16: _SIGNED,
    checks.all_int8: _INT8,
    lstm.integer_lstm: _INT8,
    svdf.integer_svdf: _INT8,
    checks.no_integer_form: _FLOAT,
    movement.one_type: _MOVING,
}

# These are the rules that a model from a converter is most likely to break.
_MAIN_RULES = {
    "An integer convolution or dense layer": [weighted.quantized_weights],
    "Convolutions, dense layers, pools and arithmetic": [checks.known_activation],
    "Reshapes, slices and pads": [movement.constant_settings],
    "A reduction": [reductions.constant_axes],
    "An LSTM": [lstm.plain_gates, lstm.tanh_activation],
    "An integer SVDF": [svdf.relu_activation],
    "An integer SOFTMAX or LOG_SOFTMAX": [softmax.few_classes],
    "TRANSPOSE_CONV": [convolution.constant_shape, convolution.small_strides],
    "RESIZE_BILINEAR": [resize.constant_size],
    "DEPTH_TO_SPACE or SPACE_TO_DEPTH": [reordering.not_int16],
}


def page() -> str:
    sections = _sections()
    parts = [_INTRODUCTION]
    for title in (_ALL_TYPES, _BYTES, _SIGNED, _INT8, _FLOAT, _MOVING, _OTHER, _INDICES, _FOLDED):
        parts.append(f"## {title}\n\n{textwrap.fill(', '.join(sections[title]), 120)}\n")
    rules = [
        f"{subject}: {', and '.join(str(check.__doc__) for check in own)}." for subject, own in _MAIN_RULES.items()
    ]
    rules.append(f"WHILE: {OPERATORS['WHILE'].folded_if}.")
    bullets = (textwrap.fill(rule, 120, initial_indent="- ", subsequent_indent="  ") for rule in rules)
    return "\n".join([*parts, _RULES_INTRODUCTION, *bullets]) + "\n"


def _sections() -> dict[str, list[str]]:
    sections: dict[str, list[str]] = defaultdict(list)
    for kind, operator in sorted(OPERATORS.items()):
        if kind.islower():  # The compiler's own operators never stand in a file.
            continue
        titles = [title for check, title in _SECTION_OF_CHECK.items() if check in operator.checks]
        if operator.folded_if:
            titles = [_FOLDED, _FLOAT] if kind in FLOAT_CHECKS else [_FOLDED]
        for title in titles or [_OTHER]:
            sections[title].append(kind)
    sections[_INDICES] = list(PLAIN_INTEGER_KINDS)
    return sections


if __name__ == "__main__":
    print(page(), end="")
