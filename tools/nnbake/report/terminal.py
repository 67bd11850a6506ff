"""Printing figures. Names from users' files stay text."""

from collections.abc import Mapping

from rich.console import Console
from rich.table import Table
from rich.text import Text

Rows = list[list[str]]  # the first is the header

_WIDTH_OF_A_PIPE = 200  # so that a table in a log keeps a row to a line


def console(stderr: bool = False) -> Console:
    out = Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    if not out.is_terminal:
        out.width = _WIDTH_OF_A_PIPE
    return out


def duration(milliseconds: float) -> str:
    """A small network takes microseconds, which must not read as 0.00 ms."""
    return f"{milliseconds:,.2f} ms" if milliseconds >= 0.1 else f"{milliseconds:.4f} ms"


def print_rows(rows: Rows, text_columns: int = 1) -> None:
    """The columns after the text hold numbers, which are never cut short."""
    table = Table(box=None, pad_edge=False)
    for number, heading in enumerate(rows[0]):
        is_text = number < text_columns
        table.add_column(Text(heading), justify="left" if is_text else "right", overflow="fold", no_wrap=not is_text)
    for row in rows[1:]:
        table.add_row(*map(Text, row))
    console().print("", table, soft_wrap=False)


def print_facts(facts: Mapping[str, str]) -> None:
    for name, text in facts.items():
        console().print(Text.assemble((f"{name:<11}", "bold"), text))
