"""A CSV file as spreadsheets and loggers save it. `csv` parts the cells, and NumPy reads the numbers."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from statistics import median, multimode

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.progress import waiting

MAX_BYTES = 1 << 30
_SLOW_BYTES = 30 << 20  # about a second of reading
_INSPECTED = 60  # lines, and cells of each: enough to get past any title and see what the rows look like
_COMMENT = re.compile(r"sep=|#+( |[^,;\t|\d/!?]*$)")  # "#1,0.5" is a row, whose label is #1
_SWAP = bytes.maketrans(b",.", b".,")
_MISSING = {"", "nan", "na", "n/a", "#n/a", "null"}
_WHOLE = r"\d*|[1-9]\d?\d?(?P<group>[%s])\d{3}((?P=group)\d{3})*"  # thousands come in threes: "1 2" is no number
_NUMBER = {  # by the decimal mark
    mark: re.compile(rf"[-+\u2212]?(?=[{mark}]?\d)({_WHOLE % group})([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, group in ((".", ", '\xa0\u202f"), (",", ". '\xa0\u202f"))
}
_load = partial(np.loadtxt, delimiter="\t", comments=None, encoding="utf-8", ndmin=2)


@dataclass(frozen=True)
class Table:
    name: str  # of the file, for messages
    header: tuple[str, ...] | None
    preamble: str  # the lines above the first row of values
    lines: Sequence[int]  # where each row is in the file
    width: int
    first_row: list[str]
    _body: bytes  # the rows, all of one width, with tabs between the cells
    _mark: str | None  # the decimal mark; None in a table of text

    def find(self, *names: str) -> int | None:
        """The column headed by the first of these names that is present, in any letter case."""
        headings = [heading.casefold() for heading in self.header or ()]
        name = next((name.casefold() for name in names if name.casefold() in headings), None)
        if name and headings.count(name) > 1:
            raise BadInput(f"{self.name} has several columns named {name!r}. Rename all but one.")
        return headings.index(name) if name else None

    def has_text(self, column: int) -> bool:
        return any(np.isinf(self._value(cell)) for cell in set(self.cells(column)))

    def numbers(self, columns: Sequence[int], gaps: bool = False) -> np.ndarray:
        """These columns as float64. With `gaps`, empty cells are NaN; without, they are errors."""
        try:
            values = _load(io.BytesIO(self._body.translate(_SWAP if self._mark == "," else None)), usecols=columns)
        except ValueError:  # some cell is empty, grouped or text
            values = _load(io.BytesIO(self._body), usecols=columns, converters=self._value)
        unusable = np.isinf(values) if gaps else ~np.isfinite(values)
        if unusable.any():
            row, position = divmod(int(unusable.argmax()), len(columns))
            column, cell = columns[position], self.cells(columns[position])[row].strip()
            heading = f" ({self.header[column]})" if self.header and self.header[column] else ""
            cause = f"{cell[:40]!r} is not a number" if cell else "the value is missing"
            raise BadInput(f"{self.name}, line {self.lines[row]}, column {column + 1}{heading}: {cause}.")
        return values

    def texts(self, column: int) -> list[str]:
        """The column as text. Numbers take their shortest spelling, so that 1 and 1.0 are one label."""
        cells = self.cells(column)
        spelt = {cell: f"{value:.15g}" for cell in set(cells) if np.isfinite(value := self._value(cell))}
        return [spelt.get(cell) or cell.strip() for cell in cells]

    def cells(self, column: int) -> list[str]:
        return _load(io.BytesIO(self._body), usecols=column, dtype=object)[:, 0].tolist()

    def _value(self, cell: str) -> float:
        """The cell's number: NaN if it is empty or marked as missing, and infinity if it is text."""
        if self._mark and (number := _NUMBER[self._mark].fullmatch(cell.strip())):
            digits = cell.replace(number["group"], "") if number["group"] else cell
            return float(digits.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        return np.nan if cell.strip().lower() in _MISSING else np.inf


def read_table(path: Path) -> Table:
    if (size := path.stat().st_size) > MAX_BYTES:
        raise BadInput(f"{path.name} is over the {MAX_BYTES >> 30} GiB limit for CSV. Split it, or save it as .npz.")
    with waiting(f"Reading {path.name}") if size > _SLOW_BYTES else nullcontext():
        return parse_table(path.read_bytes(), path.name)


def parse_table(data: bytes, name: str, text_under: Sequence[str] = ()) -> Table:
    """Parse CSV. With `text_under`, cells stay text, and the header is the first row with one of those headings."""
    if b"\0" in data:
        raise BadInput(f'{name} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".')
    separator = _separator(data)
    rows = _rows(data, separator, name)
    opening = list(islice(rows, _INSPECTED))
    top = [cells for _, cells in opening]
    first, header = _find_heading(top, text_under, name) if text_under else _find_numbers(top, name)
    width = max(len(header or ()), *multimode(map(len, top[first:])))
    lines, body = array("I"), io.BytesIO()
    for line, cells in chain(opening[first:], rows):
        if len(cells) > width:
            raise BadInput(f"{name}, line {line}: {len(cells)} values, where the other rows have {width}.")
        if width * len(lines) > len(data):
            raise BadInput(f"{name}, line {line}: most rows are far shorter than the {width} columns of the first.")
        if cells != header or not lines or _marks(cells[0]):  # joined files repeat their header
            row = "\t".join(cells)
            if "\n" in row or row.count("\t") >= len(cells):  # a quoted cell may hold either
                row = "\t".join(" ".join(cell.split()) for cell in cells)
            body.write((row + "\t" * (width - len(cells)) + "\n").encode())
            lines.append(line)
    headings = tuple(cell.strip() for cell in header) + ("",) * (width - len(header)) if header else None
    mark = None if text_under else _decimal_mark(body.getvalue(), lines, separator, name)
    preamble = "".join(islice(_lines(data), lines[0] - 1))
    return Table(name, headings, preamble, lines, width, top[first], body.getvalue(), mark)


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="backslashreplace")


def _separator(data: bytes) -> str:
    """Return the first kind of separator that half of the lines use.

    Commas and spaces are tried last, because they may also be decimal marks and padding.
    """
    lines = islice((line for line in _lines(data) if line.strip() and not _COMMENT.match(line)), _INSPECTED)
    unquoted = [re.sub(r'"[^"]*"', "", line).strip() for line in lines]
    return next((mark for mark in "\t;|, " if 2 * sum(mark in line for line in unquoted) >= len(unquoted)), ",")


def _rows(data: bytes, separator: str, name: str) -> Iterator[tuple[int, list[str]]]:
    """The line number and the cells of each row that holds something, without its trailing empty cells."""
    lines = ("" if line[0] in "#s" and _COMMENT.match(line) else line for line in _lines(data))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise BadInput(f"{name}, line {reader.line_num}: {error}. Look for a quote that is not closed.") from None


def _marks(cell: str) -> list[str]:
    """The decimal marks with which the cell is a number."""
    return [mark for mark, spelling in _NUMBER.items() if spelling.fullmatch(cell.strip())]


def _decimal_mark(body: bytes, lines: Sequence[int], separator: str, name: str) -> str:
    """Find the decimal mark from the first number that reads only one way. 1,234 could be a thousand, or about one."""
    doubt = ""
    if b"," in body or (separator == ";" and b"." in body):  # semicolons come from countries that group with points
        for line, row in zip(lines, io.BytesIO(body), strict=True):
            for cell in (cell for cell in row.decode().split("\t") if "," in cell or "." in cell):
                if len(marks := _marks(cell)) == 1:
                    return marks[0]
                if marks and not doubt and ("," in cell or separator == ";"):
                    doubt = f"{name}, line {line}: {cell.strip()} could hold decimals or grouped thousands"
    if doubt:
        raise BadInput(f"{doubt}. Save the file without grouping, and with other than three decimals.")
    return "."


def _find_heading(rows: list[list[str]], headings: Sequence[str], name: str) -> tuple[int, list[str]]:
    for index, cells in enumerate(rows[:-1]):
        if any(cell.strip().casefold() in headings for cell in cells):
            return index + 1, cells
    raise BadInput(f"{name} needs a header with a column named {headings[0]!r}, and rows below it.")


def _find_numbers(rows: list[list[str]], name: str) -> tuple[int, list[str] | None]:
    """Find the row where the values begin, and the header among the titles, units and notes above it."""
    numeric = [sum(bool(_marks(cell)) for cell in cells[:_INSPECTED]) for cells in rows]
    if not any(numeric):
        raise BadInput(f"{name} holds no numbers.")
    # A damaged first row must count as values, and be reported; a title with a date or a count in it must not.
    first = next(index for index, count in enumerate(numeric) if 2 * count > median(filter(None, numeric)))
    if rows[first + 1 :] and _counts_columns(rows[first], rows[first + 1 :], name):
        return first + 1, rows[first]
    width = max(multimode(map(len, rows[first:])))
    for header in range(first):
        if len(rows[header]) >= width and not numeric[header]:
            return next(index for index in range(header, len(rows)) if numeric[index]), rows[header]
    return first, None


def _counts_columns(cells: list[str], later: list[list[str]], name: str) -> bool:
    """Whether the row is a header of column numbers, which pandas writes for an unnamed table."""
    digits = [cell for cell in cells if cell.isdecimal()]
    if len(digits) < max(3, len(cells) - 2) or digits != list(map(str, range(len(digits)))):
        return False
    pairs = (pair for others in later for pair in zip(cells, others, strict=False))
    differs = any(not (above.isdecimal() and below.lstrip("-").isdecimal()) and _marks(below) for above, below in pairs)
    if not differs and len(digits) > 3:
        raise BadInput(f"in {name}, the first row, 0, 1, 2..., could be a header or values. Give the columns names.")
    return differs
