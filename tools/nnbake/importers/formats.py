"""Telling what kind of model a file is: by its content where that shows it, and otherwise by its name."""

import zipfile
from enum import Enum
from pathlib import Path

from nnbake.common.errors import BadInput
from nnbake.tflite.model import is_tflite, opening, wrong_download

_C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".ino", ".inc")
_C_OPENINGS = (b"#", b"//", b"/*", b"const ", b"static ", b"unsigned ", b"alignas", b"uint8_t ", b"0x")
_HDF5, _ZIP = b"\x89HDF", b"PK\x03\x04"

_TORCH_SUFFIXES = (".pt", ".pth", ".pt2", ".ckpt", ".safetensors")
_TORCH_ADVICE = (
    "it is a PyTorch file, which needs the model's own code. Export it where that is, and give the result: "
    'torch.onnx.export(model.eval(), (example_input,), "model.onnx")'
)
_GRAPH_ADVICE = "it is a TensorFlow graph. Give the .keras or .h5 file that it came from, or convert it to .tflite"


class Format(Enum):
    TFLITE = ".tflite"
    C_SOURCE = "C source"
    ONNX = "ONNX"
    KERAS = "Keras"


def format_of(path: Path, content: bytes) -> Format:
    """Raises BadInput, with what to do, for a file of any other kind. The start of the content is enough."""
    suffix = path.suffix.lower()
    if is_tflite(content):
        return Format.TFLITE
    if advice := wrong_download(content):
        raise BadInput(advice)
    archived = _archived_names(path) if content.startswith(_ZIP) else set()
    if suffix in _TORCH_SUFFIXES or "data.pkl" in archived:
        raise BadInput(_TORCH_ADVICE)
    if content.startswith(_HDF5) or "model.weights.h5" in archived or suffix in (".keras", ".h5", ".hdf5"):
        return Format.KERAS
    if content.startswith(_ZIP):
        raise BadInput("it is a zip archive; unpack it")
    if suffix == ".onnx":
        return Format.ONNX
    if suffix in _C_SUFFIXES or opening(content).startswith(_C_OPENINGS):
        return Format.C_SOURCE
    if suffix == ".pb":
        raise BadInput(_GRAPH_ADVICE)
    raise BadInput(f"it is not a .tflite file{'' if suffix == '.tflite' else ', a C source, .onnx, .keras or .h5'}")


def _archived_names(path: Path) -> set[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
        return set()
