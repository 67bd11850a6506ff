"""What is said about each picture: its folder or its row of labels.csv gives its class and its group."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.image_files import Entry
from nnbake.data.names import class_number, folded
from nnbake.data.table import parse_table

FILE_NAME = "labels.csv"
FOLDER = "folder"  # the one column of a set that has class folders

_FILE_COLUMNS = ("file", "filename", "file name", "image", "frame", "path")
_LABEL_COLUMNS = (FOLDER, "label", "class")
_GROUP_COLUMNS = ("group", "camera", "scene", "day")


@dataclass(frozen=True)
class Catalogue:
    """The names, classes and groups of a set's pictures, with one row for each."""

    names: list[str]
    columns: dict[str, list[str]]  # class names, by the question's name in lower case; "" where none is given
    groups: list[str] | None  # None if nothing tells the pictures' groups apart

    def rows(self, chosen: np.ndarray) -> "Catalogue":
        def pick(cells: list[str]) -> list[str]:
            return [cells[row] for row in chosen]

        columns = {question: pick(cells) for question, cells in self.columns.items()}
        return Catalogue(pick(self.names), columns, self.groups and pick(self.groups))

    def column(self, question: str = "", classes: Sequence[str] = ()) -> list[str] | None:
        """Find the question's column, or one headed "label" or the like.

        If the question has no name, the column that holds some of the `classes` is taken.
        """
        for title in (folded(question), *_LABEL_COLUMNS):
            if title in self.columns:
                return self.columns[title]
        wanted = {folded(name) for name in classes}
        titles = [title for title, cells in self.columns.items() if wanted & set(map(folded, cells))]
        if question or not titles:
            return None
        if len(titles) > 1:
            raise BadInput(f"the columns {titles[0]!r} and {titles[1]!r} of {FILE_NAME} both hold the model's classes")
        return self.columns[titles[0]]

    def labels(self, question: str, classes: Sequence[str], others: Sequence[str] = ()) -> np.ndarray:
        """Each picture's position in the classes, or -1 for none.

        Letter case does not count. `others` are other questions' classes, which say nothing about this one.
        """
        cells = self.column(question, classes) or [""] * len(self.names)
        unrelated = set(map(folded, ("", *others))) - set(map(folded, classes))
        examples = dict(zip(cells, self.names, strict=True))
        answers = (cell for cell in examples if folded(cell) not in unrelated)
        place = "by its folder, {}" if FOLDER in self.columns else "{}"
        numbers = {cell: class_number(cell, classes, place.format(examples[cell])) for cell in answers}
        return np.array([numbers.get(cell, -1) for cell in cells])


def from_folders(names: list[str], classes: Sequence[str] = (), zipped: bool = False) -> Catalogue:
    """The class is the folder named after one of `classes`, else the innermost. The other folders are the group.

    Zipping a folder puts the folder itself inside. It then stands for the set, unless it is a class or a number.
    """
    tops = {name.partition("/")[0] for name in names}
    wrapping = list(tops) if zipped and len(tops) == 1 and not min(tops).isdecimal() else []
    known = {folded(name) for name in classes}
    cells, groups = [], []
    for name in names:
        folders = name.split("/")[:-1]
        places = [place for place, folder in enumerate(folders) if folded(folder) in known]
        labelled = places or (folders and folders != wrapping)
        cells.append(folders.pop(places[-1] if places else -1) if labelled else "")
        groups.append("/".join(folders))
    return Catalogue(names, {FOLDER: cells} if any(cells) else {}, _if_several(groups))


def from_table(table_file: Entry, names: list[str]) -> Catalogue:
    """The pictures that labels.csv lists, in its order. Without a group column, their folders are the groups."""
    table = parse_table(table_file.read(), table_file.name, text_under=_FILE_COLUMNS)
    file_column, group_column = table.find(*_FILE_COLUMNS), table.find(*_GROUP_COLUMNS)
    assert table.header and file_column is not None
    listed = _match_files(table.texts(file_column), names, table_file.name)
    questions = [title for title in table.header if title and table.find(title) not in (file_column, group_column)]
    columns = {folded(title): table.texts(table.header.index(title)) for title in questions}
    if group_column is None:
        return Catalogue(listed, columns, _if_several([name.rpartition("/")[0] for name in listed]))
    groups = table.texts(group_column)
    if any(groups) and "" in groups:
        raise BadInput(f"{table_file.name} gives no {table.header[group_column]} for {listed[groups.index('')]}")
    return Catalogue(listed, columns, _if_several([folded(group) for group in groups]))


def _match_files(cells: list[str], names: list[str], table_name: str) -> list[str]:
    """A cell may give any end of a picture's path that only one picture has, in any case, with either slash."""
    endings = defaultdict(list)
    for name in names:
        parts = folded(name).split("/")
        for start in range(len(parts)):
            endings["/".join(parts[start:])].append(name)
    beside = PurePosixPath(table_name).parent
    listed: dict[str, None] = {}
    for cell in cells:
        path = PurePosixPath(cell.replace("\\", "/"))
        found = endings.get(folded(str(beside / path))) or endings.get(folded(str(path)), [])
        found = [name for name in found if name == str(beside / path)] or found
        if len(found) != 1:
            problem = f"could be {found[0]} or {found[1]}" if found else "is not among the pictures"
            raise BadInput(f"{table_name} lists {cell!r}, which {problem}")
        if found[0] in listed:
            raise BadInput(f"{table_name} lists {found[0]} twice")
        listed[found[0]] = None
    return list(listed)


def groups_from_names(names: list[str], pattern: str) -> list[str]:
    """What the pattern's parentheses match in each path, joined by slashes."""
    try:
        expression = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise BadInput(f"the group pattern {pattern} is not a regular expression: {error}") from error
    groups = []
    for name in names:
        match = expression.search(name)
        if match is None:
            raise BadInput(f"the group pattern {pattern} does not match {name}")
        groups.append("/".join(match.groups("") or [match[0]]))
    return groups


def _if_several(groups: list[str]) -> list[str] | None:
    return groups if len(set(groups)) > 1 else None
