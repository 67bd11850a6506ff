"""Any model file as a standard .tflite: a .tflite itself, a C source that holds one, ONNX or Keras.

An importer builds a graph, which is written as a .tflite and read back. So every later stage sees one kind of model,
and LiteRT can run it. Each importer is loaded only for a file of its kind.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

from nnbake.common.errors import BadInput
from nnbake.importers import c_array
from nnbake.importers.formats import Format, format_of
from nnbake.ir import Graph
from nnbake.tflite import Model, read_model, write_model
from nnbake.tflite.model import reading

__all__ = ["Format", "Imported", "as_model", "format_of_file", "import_model", "load_model"]

_OPENING_BYTES = 4096


@dataclass(frozen=True)
class Imported:
    source: Format
    data: bytes = field(repr=False)  # the .tflite, before any repairs
    model: Model


def load_model(path: Path | str, channels_last: bool = False) -> Model:
    """Raises BadInput, naming the file and the cause, for anything but a sound model.

    With `channels_last`, the images that an ONNX model takes and gives have their channels on the last axis.
    """
    return import_model(Path(path), channels_last).model


def as_model(source: Path | str | bytes | Model, channels_last: bool = False) -> Model:
    """Return the model in a file or in the bytes of a .tflite, or the one that was loaded already."""
    if isinstance(source, Model):
        return source
    return read_model(source) if isinstance(source, bytes) else load_model(source, channels_last)


def format_of_file(path: Path) -> Format:
    """Raises BadInput, with what to do, for a file that is no model."""
    with reading(path), path.open("rb") as file:
        return format_of(path, file.read(_OPENING_BYTES))


def import_model(path: Path, channels_last: bool = False, array: str | None = None) -> Imported:
    """This is `load_model`, with where the model came from. `array` names one of several models in a C source."""
    with reading(path):
        with path.open("rb") as file:
            data = file.read(c_array.MAX_BYTES + 1)
        source = format_of(path, data)
        if source is Format.C_SOURCE:
            data = c_array.extract_model(data, array)
        elif array:
            raise BadInput("--array is for a C source, and this is none")
    if source in (Format.ONNX, Format.KERAS):
        data = write_model(_imported_graph(path, source, channels_last))
    model = read_model(data, path)
    if channels_last and source is not Format.ONNX:
        model = replace(
            model, notes=[*model.notes, f"--channels-last is for ONNX models; {path.name} keeps its layout"]
        )
    return Imported(source, data, model)


def _imported_graph(path: Path, source: Format, channels_last: bool) -> Graph:
    if source is Format.ONNX:
        with reading(path):
            from nnbake.importers import onnx

            return onnx.import_graph(path, channels_last)
    from nnbake.importers import keras

    return keras.import_graph(path)
