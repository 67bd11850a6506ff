"""Opening a Keras file without running anything that it contains."""

import json
import re
import shutil
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nnbake.common.errors import BadInput

MAX_BYTES = 512 << 20  # unpacked, with the optimizer's state: forty times what the largest board could hold in int8

# Safe mode stops their code too. This check comes first, so as not to rest on that alone and to name the layer.
_CARRY_CODE = {"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "FlaxLayer", "JaxLayer"}
_CARRY_CODE |= {"TFOpLambda", "SlicingOpLambda", "TensorFlowOpLayer"}


def load_model(path: Path) -> Any:
    """The model in a .keras or .h5 file."""
    try:
        zipped = zipfile.is_zipfile(path)
        description = json.loads(_zipped_description(path) if zipped else _hdf5_description(path))
        _check_plain(description, path)
        from nnbake.quantize.framework import keras

        with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
            # Keras tells the formats apart by their names.
            copy = shutil.copyfile(path, Path(folder, "model.keras" if zipped else "model.h5"))
            if not zipped:
                _drop_keras_2_settings(copy, description)
            return keras.saving.load_model(copy, compile=False, safe_mode=True)
    except BadInput:
        raise
    except Exception as error:  # Keras, h5py and zipfile raise many kinds on a damaged file
        custom = re.search(r"(?:Could not locate \w+|Unknown \w+:) '([^']*)'", str(error))
        if custom:
            raise BadInput(_needs_code(path, f"the custom object {custom[1]}")) from None
        raise BadInput(f"cannot read {path}: {_cause(error)}") from None


def _zipped_description(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()), path)
        if json.loads(archive.read("metadata.json")).get("keras_version", "").startswith("2."):
            raise BadInput(f"{path} is from Keras 2, whose .keras files Keras 3 cannot open. Save it there as .h5.")
        return archive.read("config.json")


def _hdf5_description(path: Path) -> Any:
    import h5py

    _check_size(path.stat().st_size, path)
    if not h5py.is_hdf5(path):
        raise BadInput(f"{path} is not a Keras model (.keras or .h5), or is cut short")
    with h5py.File(path) as file:
        if "model_config" not in file.attrs:
            raise BadInput(f"{path} holds weights only. Save the whole model: model.save('model.keras')")
        return file.attrs["model_config"]


def _drop_keras_2_settings(path: Path, description: Any) -> None:
    """Keras 3 rejects some settings that Keras 2 wrote and that have no effect."""
    import h5py

    for layer in _objects(description):
        if layer.get("time_major") is False:
            del layer["time_major"]
        if "depthwise_initializer" in layer:
            for inherited in ("groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint"):
                layer.pop(inherited, None)
    with h5py.File(path, "r+") as file:
        file.attrs["model_config"] = json.dumps(description)


def _check_size(size: int, path: Path) -> None:
    if size > MAX_BYTES:
        raise BadInput(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")


def _check_plain(description: Any, path: Path) -> None:
    for entry in _objects(description):
        if entry.get("class_name") in _CARRY_CODE:
            name = entry["config"].get("name", "")
            raise BadInput(_needs_code(path, f"the {entry['class_name']} layer {name}".strip()))


def _objects(node: Any) -> Iterator[dict]:
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _objects(child)


def _needs_code(path: Path, what: str) -> str:
    return (
        f"{path} has {what}, and nnbake never runs code from a file. Use built-in layers (Rescaling, keras.ops), "
        "or build the model in Python and pass it to nnbake.quantize.quantize()."
    )


def _cause(error: BaseException) -> str:
    """Keras wraps the cause in errors that each quote the whole configuration."""
    while error.__context__ and not error.__suppress_context__:
        error = error.__context__
    return str(error).strip().partition("\n")[0][:300]
