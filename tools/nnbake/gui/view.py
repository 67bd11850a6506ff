"""Which of a network's results the page shows."""

from bisect import bisect_right
from dataclasses import dataclass
from operator import attrgetter

from nnbake.gui.results import Result, Results
from nnbake.gui.timeline import Recording

ROWS = 50


@dataclass(frozen=True)
class Page:
    rows: list[Result]  # the latest first
    first: int  # how many of the listed results are older than these
    listed: int
    turns: dict[str, int | None]  # the `top` of each other page that a button leads to


@dataclass
class View:
    chosen: Result | None = None  # None follows the latest
    top: int | None = None  # the number of the table's first row, which stays put as results come; None follows them
    only_wrong: bool = False
    recording: Recording | None = None  # if the last upload was one

    def displayed(self, results: Results) -> Result | None:
        return self.chosen or next(reversed(results.all), None)

    def page(self, results: Results) -> Page:
        listed = results.faulty if self.only_wrong else results.all
        end = len(listed) if self.top is None else bisect_right(listed, self.top, key=attrgetter("number"))
        end = max(end, min(1, len(listed)))  # Relabelling may have left no wrong row up to `top`.
        first = max(end - ROWS, 0)

        def top_of(stop: int) -> int | None:
            return listed[stop - 1].number if stop < len(listed) else None

        turns = {"Latest": None, "Later": top_of(end + ROWS)} if end < len(listed) else {}
        turns |= {"Earlier": top_of(first), "Earliest": top_of(ROWS)} if first else {}
        return Page(listed[first:end][::-1], first, len(listed), turns)
