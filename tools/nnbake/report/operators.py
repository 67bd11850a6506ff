"""The page of supported operators, made from their checks."""

from collections import defaultdict

from nnbake.compiler.support import rule
from nnbake.ir.ops import OPERATORS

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
        elif not kind.islower():
            families[tuple(map(rule, operator.checks))].append(kind)

    lines = [_INTRODUCTION]
    for rules, kinds in families.items():
        lines += [f"## {', '.join(kinds)}", "", *(f"- {text}" for text in rules), ""]
    lines += ["## Worked out when compiling", "", "| Operators | Rule |", "| --- | --- |"]
    lines += [f"| {', '.join(kinds)} | {condition} |" for condition, kinds in folded.items()]
    return "\n".join([*lines, "", "So is arithmetic on shapes, and any movement of constants, such as FILL.", ""])


if __name__ == "__main__":
    print(page(), end="")
