"""What a sliding 3x3 filter does at each column of a line of input, and how the columns fold into a loop."""

from functools import lru_cache
from typing import NamedTuple

from nnbake.ir.sliding import Axis

TAPS = 3
_LONGEST_BODY = 14  # columns, which about fill the instruction cache

Missing = tuple[int, ...]  # the taps of an output that meet padding, for which its bias makes up


class Product(NamedTuple):
    """One column of the filter meets the column of pixels, and is added to one output's sum."""

    tap: int
    starts: bool
    completes: bool
    missing: Missing  # if it starts


class Column(NamedTuple):
    products: tuple[Product, ...]  # the last tap comes first
    stores: bool  # it stores the output that the column before completed


class Line(NamedTuple):
    head: tuple[Column, ...]
    body: tuple[Column, ...] = ()
    turns: int = 0
    tail: tuple[Column, ...] = ()

    @property
    def written(self) -> tuple[Column, ...]:
        """These columns have code of their own."""
        return self.head + self.body + self.tail

    @property
    def edges(self) -> list[Missing]:
        """Each of these has a bias of its own."""
        return sorted({product.missing for column in self.written for product in column.products if product.missing})


@lru_cache(256)
def lines(x: Axis, stores_late: bool) -> list[Line]:
    """These are the ways to write one line: straight through, or with loops of several lengths."""
    columns = _columns(x, stores_late)
    start = next((n for n in range(len(columns) - x.stride) if columns[n] == columns[n + x.stride]), len(columns))
    found = [Line(columns)] if len(columns) < 2 * _LONGEST_BODY else []
    for length in range(x.stride, _LONGEST_BODY + 1, x.stride):
        body, turns = columns[start : start + length], 1
        while body and columns[start + turns * length : start + (turns + 1) * length] == body:
            turns += 1
        if turns > 1:
            found.append(Line(columns[:start], body, turns, columns[start + turns * length :]))
    return found


def _columns(x: Axis, stores_late: bool) -> tuple[Column, ...]:
    columns, used = list[Column](), x.used
    for position in range(used):
        products = []
        for tap in reversed(range(TAPS)):
            output, between = divmod(x.before + position - tap, x.stride)
            if between or not 0 <= output < x.outputs:
                continue
            starts, completes = tap == 0 or position == 0, tap == TAPS - 1 or position == used - 1
            missing = tuple(other for other in range(TAPS) if starts and not 0 <= position + other - tap < used)
            products.append(Product(tap, starts, completes, missing))
        stores = stores_late and position > 0 and any(product.completes for product in columns[-1].products)
        columns.append(Column(tuple(products), stores))
    return tuple(columns)
