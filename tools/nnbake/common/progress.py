"""A progress bar that appears only on a terminal, and goes when the work is done. Descriptions are plain text."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

_Item = TypeVar("_Item")


def track(items: Iterable[_Item], description: str, total: int | None = None) -> Iterable[_Item]:
    if not sys.stderr.isatty():
        return items
    import rich.markup
    import rich.progress

    return rich.progress.track(items, rich.markup.escape(description), total, console=_console(), transient=True)


def waiting(description: str) -> AbstractContextManager[object]:
    """A spinner, for work that has no steps to count."""
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.text import Text

    return _console().status(Text(description))


@cache
def _console() -> "Console":
    """All progress shares one console, so that a bar inside a spinner gets a line of its own."""
    from rich.console import Console

    return Console(stderr=True)
