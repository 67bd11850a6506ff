"""The page of supported operators, made from their checks."""

from collections import defaultdict

from nnbake.compiler.support import rule
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.checks import no_integer_form
from nnbake.ir.ops.floats import FLOAT_CHECKS
from nnbake.ir.ops.operator import Check
from nnbake.ir.ops.plain_integers import PLAIN_INTEGER_KINDS, is_plain_integer

_INTRODUCTION = """\
# Supported operators

`python -m nnbake.report.operators > docs/operators.md` makes this page from the checks that the compiler applies.
A model that breaks a rule is refused in the same words, for all its layers at once. Operators that no output depends
on are ignored. [Model files](models.md) covers types, state and size limits.
"""


def page() -> str:
    families, folded = defaultdict(list), defaultdict(list)
    for kind, operator in sorted(OPERATORS.items()):
        if operator.folded_if:
            folded[operator.folded_if].append(kind)
        if not kind.islower() and (forms := _forms(kind)):
            families[forms].append(kind)

    lines = [_INTRODUCTION]
    for forms, kinds in families.items():
        lines += [f"## {', '.join(kinds)}", ""]
        for title, checks in forms:
            lines += [*([f"{title}:", ""] if title else []), *(f"- {rule(check)}" for check in checks), ""]
    lines += [
        "## Arithmetic on indices",
        "",
        f"{', '.join(PLAIN_INTEGER_KINDS)} also work on integers with no scale:",
        "",
    ]
    lines += [f"- {rule(is_plain_integer)}", ""]
    lines += [
        "## Worked out when compiling",
        "",
        "| Operators | Rule, unless it is in float32 above |",
        "| --- | --- |",
    ]
    lines += [f"| {', '.join(kinds)} | {condition} |" for condition, kinds in folded.items()]
    return "\n".join([*lines, "", "So is arithmetic on shapes, and any movement of constants, such as FILL.", ""])


def _forms(kind: str) -> tuple[tuple[str, tuple[Check, ...]], ...]:
    """Return the operator's sets of rules, each with its title. One set for all types needs none."""
    operator = OPERATORS[kind]
    own = () if operator.folded_if or no_integer_form in operator.checks else operator.checks
    forms = [("On integers", own), ("In float32", FLOAT_CHECKS[kind])] if kind in FLOAT_CHECKS else [("", own)]
    return tuple((title, checks) for title, checks in forms if checks)


if __name__ == "__main__":
    print(page(), end="")
