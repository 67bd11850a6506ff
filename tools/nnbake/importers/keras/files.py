"""Opening a Keras file without running anything that it contains."""

import json
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnbake.common.errors import BadInput
from nnbake.importers.keras.stored_code import code_in, objects_in

MAX_BYTES = 512 << 20  # unpacked, with the optimizer's state: forty times what the largest board could hold in int8

_DESCRIPTION = "config.json"
_HDF5_DESCRIPTION = "model_config"


@dataclass(frozen=True)
class KerasFile:
    """A file whose description of the model holds no code."""

    path: Path
    location: Path  # absolute, because the process that loads it has a current folder of its own
    zipped: bool  # it is a .keras archive, and not HDF5
    from_keras_2: bool
    description: Any

    def load(self) -> Any:
        from nnbake.importers.keras.framework import keras, keras_2

        package = keras_2() if self.from_keras_2 else keras
        # Keras 3 writes .h5 files that it cannot open, if they have attention or expressions such as `x + y`.
        advice = "" if self.zipped or self.from_keras_2 else " (in Keras 3, save models as .keras)"
        with (
            _explaining(self.path, advice),
            warnings.catch_warnings(action="ignore"),
            tempfile.TemporaryDirectory() as folder,
        ):
            # Keras tells the formats apart by their names.
            copy = Path(folder, "model.keras" if self.zipped else "model.h5")
            (self._copy_archive if self.zipped else self._copy_hdf5)(copy)
            return package.models.load_model(str(copy), compile=False, safe_mode=True)

    def _copy_archive(self, path: Path) -> None:
        with zipfile.ZipFile(self.location) as original, zipfile.ZipFile(path, "w") as copy:
            for name in original.namelist():
                copy.writestr(name, json.dumps(self.description) if name == _DESCRIPTION else original.read(name))

    def _copy_hdf5(self, path: Path) -> None:
        import h5py

        with h5py.File(shutil.copyfile(self.location, path), "r+") as file:
            file.attrs[_HDF5_DESCRIPTION] = json.dumps(self.description)


def checked_file(path: Path) -> KerasFile:
    """Read and check the description in a .keras or .h5 file. This does not load TensorFlow."""
    with _explaining(path):
        zipped = zipfile.is_zipfile(path)
        version, text = _archive_description(path) if zipped else _hdf5_description(path)
        description, from_keras_2 = json.loads(text), version.startswith(("1.", "2."))
        for entry in objects_in(description):
            entry.pop("compile_config", None)  # Its losses and metrics may be code, and only training needs them.
        if code := code_in(description, from_keras_2):
            raise BadInput(_needs_code(path, code))
        _compute_in_float32(description)
    return KerasFile(path, path.absolute(), zipped, from_keras_2, description)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300]


def _archive_description(path: Path) -> tuple[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()), path)
        return json.loads(archive.read("metadata.json")).get("keras_version", ""), archive.read(_DESCRIPTION)


def _hdf5_description(path: Path) -> tuple[str, str]:
    import h5py

    _check_size(path.stat().st_size, path)
    if not h5py.is_hdf5(path):
        raise BadInput(f"{path} is not a Keras model (.keras or .h5), or is cut short")
    with h5py.File(path) as file:
        texts = {name: value.decode() if isinstance(value, bytes) else value for name, value in file.attrs.items()}
    if _HDF5_DESCRIPTION not in texts:
        raise BadInput(f"{path} holds weights only. Save the whole model: model.save('model.keras')")
    if texts.get("backend") == "theano":
        raise BadInput(f"{path} was trained on Theano, whose convolutions are mirrored; save it from TensorFlow")
    return texts.get("keras_version", ""), texts[_HDF5_DESCRIPTION]


def _compute_in_float32(description: Any) -> None:
    """Mixed precision only speeds up training, and TFLite has no layers in float64."""
    for entry in objects_in(description):
        for key in ("dtype", "name"):  # a policy is stored as its name, or as an object that has one
            if entry.get(key) in ("mixed_float16", "mixed_bfloat16", "float64"):
                entry[key] = "float32"


def _check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")


@contextmanager
def _explaining(path: Path, advice: str = "") -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception as error:  # Keras, h5py and zipfile raise many kinds on a damaged file
        if custom := re.search(r"(?:Could not locate \w+|Unknown [\w ]+:) '([^']*)'", str(error)):
            raise BadInput(_needs_code(path, f"the custom object {custom[1]}")) from None
        raise BadInput(f"cannot read {path}: {first_line(root_cause(error))}{advice}") from None


def root_cause(error: BaseException) -> BaseException:
    """Keras wraps the cause in errors that each quote the whole configuration."""
    while error.__context__ and not error.__suppress_context__:
        error = error.__context__
    return error


def _needs_code(path: Path, what: str) -> str:
    return (
        f"{path} has {what}, and nnbake never runs code from a file. Use built-in layers (Rescaling, keras.ops), "
        "or build the model in Python and pass it to nnbake.quantize.quantize()."
    )
