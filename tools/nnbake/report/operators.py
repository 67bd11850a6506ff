"""The page of supported operators, made from their definitions."""

import textwrap
from collections import defaultdict

from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.checks import no_integer_form
from nnbake.ir.ops.floats import FLOAT_CHECKS
from nnbake.ir.ops.plain_integers import PLAIN_INTEGER_KINDS

_INTRODUCTION = """\
# Supported operators

Each operator has rules for its types, scales and options. Run `nnbake analyze` on your model: it states every rule that
a layer breaks. Operators that no output depends on are ignored.

`python -m nnbake.report.operators > docs/operators.md` makes this page.
"""

_BOTH = "Quantized or float32"
_FLOAT = "Float32 only"
_OTHER = "Moving, converting and comparing data"
_INDICES = "Also on int32 with no scale"
_FOLDED = "Worked out when compiling"


def page() -> str:
    sections: dict[str, list[str]] = defaultdict(list)
    for kind, operator in sorted(OPERATORS.items()):
        if kind.islower():  # The compiler's own operators never stand in a file.
            continue
        has_integer_form = not operator.folded_if and no_integer_form not in operator.checks
        if kind in FLOAT_CHECKS:
            sections[_BOTH if has_integer_form else _FLOAT].append(kind)
        elif has_integer_form:
            sections[_OTHER].append(kind)
        if operator.folded_if:
            sections[_FOLDED].append(kind)
    sections[_INDICES] = list(PLAIN_INTEGER_KINDS)

    parts = [_INTRODUCTION]
    for title in (_BOTH, _FLOAT, _OTHER, _INDICES, _FOLDED):
        parts.append(f"## {title}\n\n{textwrap.fill(', '.join(sections[title]), 120)}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
