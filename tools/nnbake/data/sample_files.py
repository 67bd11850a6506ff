"""Samples and their labels in .npy, .npz and CSV files.

The type of a returned array says what is known of its values. Floats are real values. A narrow integer type is the one
that the file declared. int64 stands for whole numbers that could be either real or quantized.
"""

import math
import re
import tokenize
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.column_order import in_model_order, value_names
from nnbake.data.label_column import value_and_label_columns
from nnbake.data.shapes import Shape, fit_shape
from nnbake.data.table import Table, read_table

MAX_BYTES = 16 << 30  # of arrays, unpacked
_VALUES_AT_ONCE = 1 << 18

Contents = tuple[list[np.ndarray], np.ndarray | None]  # an array for each input, and the labels or targets, if any

_SETS = ("", "_test", "_val", "_train")
_INPUT_KEYS = ("x", "inputs", "input", "data", "images", "samples")
_LABEL_KEYS = ("y", "labels", "label", "class", "target", "targets")
_DAMAGED = (ValueError, EOFError, MemoryError, OverflowError, SyntaxError, tokenize.TokenError, TypeError)
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, RuntimeError, OSError)


def read_arrays(path: Path, shapes: Sequence[Shape], input_names: Sequence[str] = ()) -> Contents:
    """Read samples from a .npy or .npz file, whose arrays may be named after the model's inputs."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return _from_named({"x": loaded}, shapes, input_names, path.name)
        with loaded:
            if sum(entry.file_size for entry in loaded.zip.infolist()) > MAX_BYTES:
                raise BadInput(f"{path.name} unpacks to more than the limit of {MAX_BYTES >> 30} GiB")
            return _from_named(loaded, shapes, input_names, path.name)
    except (*_DAMAGED, *_DAMAGED_ZIP) as error:
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it is not plain NumPy arrays, and pickled objects are never loaded" if pickled else "it is damaged"
        raise BadInput(f"cannot read {path.name}: {cause}") from None


def _from_named(
    arrays: Mapping[str, np.ndarray], shapes: Sequence[Shape], input_names: Sequence[str], name: str
) -> Contents:
    keys = {key.casefold(): key for key in arrays}
    count = len(shapes)
    by_position, by_name = [f"input_{n}" for n in range(count)], [key.casefold() for key in input_names]
    if len(set(by_name)) < count:  # the names do not tell the inputs apart
        by_name = []
    saved_by_nnbake = "format" in keys
    if (
        count > 1
        and by_name not in ([], by_position)
        and keys.keys() >= {*by_name, *by_position}
        and not saved_by_nnbake
    ):
        raise BadInput(
            f"the arrays of {name} could go to the inputs {', '.join(input_names)} by name or by position. "
            "Save them without names, in that order, as np.savez(file, first, second) does"
        )
    layouts: list[tuple[list[str], Sequence[str]]] = [(by_position, _LABEL_KEYS)]
    if count == 1:
        layouts += [([x + part], tuple(y + part for y in _LABEL_KEYS)) for part in _SETS for x in _INPUT_KEYS]
        layouts += [(list(keys), ())] if len(keys) == 1 else []
    layouts.append(([f"arr_{n}" for n in range(count)], (f"arr_{count}",)))  # as np.savez(file, x, y) names them
    if by_name:
        layouts.append((by_name, [key for key in _LABEL_KEYS if key not in by_name]))
    for input_keys, label_keys in layouts:
        if all(key in keys for key in input_keys):
            inputs = [
                fit_shape(np.asarray(arrays[keys[key]]), shape, name if len(keys) == 1 else f"{keys[key]} in {name}")
                for key, shape in zip(input_keys, shapes, strict=True)
            ]
            labels = next((_answers(np.asarray(arrays[keys[key]])) for key in label_keys if key in keys), None)
            if len({len(array) for array in (*inputs, labels) if array is not None}) > 1:
                raise BadInput(f"the inputs and labels in {name} differ in their number of samples")
            return inputs, labels
    wanted = "x" if count == 1 else ", ".join(input_names if by_name else by_position)
    raise BadInput(
        f"{name} holds {', '.join(arrays) or 'nothing'}; use an .npz with the arrays {wanted} and, for labels, y"
    )


def _answers(array: np.ndarray) -> np.ndarray | None:
    """Return the names as a vector, or the numbers with a row for each sample."""
    array = np.atleast_1d(array)
    if array.size == len(array) and array.dtype.kind in "SU":
        return np.char.decode(array.ravel(), errors="replace") if array.dtype.kind == "S" else array.ravel()
    return array.reshape(len(array), -1) if array.dtype.kind in "buif" and array.size else None


def class_numbers(rows: np.ndarray) -> np.ndarray | None:
    """Return the classes, if each row could be a class's number or is one-hot."""
    if not _is_whole(rows):
        return None
    if rows.shape[1] == 1:
        return rows.ravel().astype(np.int64)
    one_hot = np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all()
    return rows.argmax(axis=1) if one_hot else None


def read_rows(
    path: Path, shapes: Sequence[Shape], scores: int, input_names: Sequence[str], channels: Sequence[str]
) -> Contents:
    """Read samples from CSV. A row holds the flattened inputs in turn, and perhaps a label for so many scores."""
    if any(None in shape for shape in shapes):
        raise BadInput(f"the model leaves a length of its input open, which {path.name} cannot give; use .npy or .npz")
    table = read_table(path)
    fixed = [[length or 1 for length in shape] for shape in shapes]
    sizes = list(map(math.prod, fixed))
    columns, label = value_and_label_columns(table, sum(sizes), scores)
    columns = in_model_order(table, columns, fixed[0], value_names(fixed, input_names, channels))
    values = _typed(table.numbers(columns), table)
    parts = np.hsplit(values, np.cumsum(sizes)[:-1])
    inputs = [fit_shape(part, shape, table.name) for part, shape in zip(parts, shapes, strict=True)]
    return inputs, None if label is None else _label_cells(table, label, scores)


def _typed(values: np.ndarray, table: Table) -> np.ndarray:
    declared = re.search(r"dtype\s*=\s*(u?int8|int16|float32)", table.preamble, re.IGNORECASE)
    if declared is None:
        return values.astype(np.int64) if _is_whole(values) else values
    dtype = np.dtype(declared[1].lower())
    if dtype.kind != "f" and not fits(values, dtype.name):
        raise BadInput(f"{table.name} says {declared[0]}, and holds values that are not {dtype}")
    return values if dtype.kind == "f" else values.astype(dtype)


def _label_cells(table: Table, column: int, scores: int) -> np.ndarray:
    cells = table.texts(column)
    if "" in cells:
        raise BadInput(f"{table.name}, line {table.lines[cells.index('')]}: the label is missing, or a value is")
    if table.has_text(column):
        return np.array(cells)
    numbers = table.numbers([column])
    if scores > 1 and class_numbers(numbers) is None:
        raise BadInput(f"{table.name} has a column more than the model takes, and it does not hold class labels")
    return numbers


def fits(values: np.ndarray, dtype: str) -> bool:
    """Whether the integer type can hold these values exactly."""
    bounds = np.iinfo(dtype)
    return bool(bounds.min <= values.min() and values.max() <= bounds.max and _is_whole(values))


def _is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or all(
        ((part == np.round(part)) & (np.abs(part) < 2.0**53)).all() for part in in_parts(values)
    )


def in_parts(samples: np.ndarray) -> list[np.ndarray]:
    """Split an array by its first axis, since each step of arithmetic on the whole would take as much memory again."""
    return np.array_split(samples, 1 + samples.size // _VALUES_AT_ONCE)
