"""Reading an ONNX file, with the weights that it keeps in other files."""

from pathlib import Path

import numpy as np

from nnbake.common.errors import BadInput, describe
from nnbake.importers.onnx.library import onnx
from nnbake.ir import limits
from nnbake.ir.ops.movement import check_size

STANDARD_DOMAINS = ("", "ai.onnx")
_OLDEST_OPSET = 7  # before it, broadcasting followed other rules


def read_onnx(path: Path) -> onnx.ModelProto:
    try:
        limits.within(path.stat().st_size, limits.FILE_BYTES, "bytes")
        data = path.read_bytes()
    except OSError as error:
        raise BadInput(error.strerror) from error
    try:
        model = onnx.load_model_from_string(data)
    except Exception as error:  # Each of protobuf's parsers raises errors of its own.
        raise BadInput("it is damaged or cut short, or is no ONNX file") from error
    if not model.graph.output:
        raise BadInput("it holds no ONNX graph with outputs")
    newest = onnx.defs.onnx_opset_version()
    opset = opset_of(model)
    if opset > newest:
        raise BadInput(f"it has opset {opset}, and the installed onnx package ends at {newest}: pip install -U onnx")
    if opset < _OLDEST_OPSET:
        raise BadInput(f"it has opset {opset}, and the oldest that can be read is {_OLDEST_OPSET}; export it again")
    _load_external_data(model, path.parent)
    _spell_out_erfc(model.graph)
    return model


def opset_of(owner: onnx.ModelProto | onnx.FunctionProto) -> int:
    versions = [entry.version for entry in owner.opset_import if entry.domain in STANDARD_DOMAINS]
    if not versions:
        raise BadInput("it uses none of ONNX's standard operators, or is cut short")
    return max(versions)


def array_of(tensor: onnx.TensorProto) -> np.ndarray:
    check_size(tensor.dims)
    try:
        if onnx.external_data_helper.uses_external_data(tensor):
            raise ValueError("its values were not loaded")
        return onnx.numpy_helper.to_array(tensor)
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"its constant '{tensor.name}' is damaged") from error


def _load_external_data(model: onnx.ModelProto, folder: Path) -> None:
    """The onnx package refuses a location outside the model's folder."""
    outside = filter(onnx.external_data_helper.uses_external_data, model.graph.initializer)
    for location in {entry.value for tensor in outside for entry in tensor.external_data if entry.key == "location"}:
        try:
            limits.within((folder / location).stat().st_size, limits.FILE_BYTES, f"bytes in {location}")
        except (OSError, TypeError, ValueError) as error:
            reason = describe(error) if isinstance(error, OSError) else "its name is damaged"
            raise BadInput(f"its weights are in a second file, which must lie beside it ({reason})") from error
    try:
        onnx.load_external_data_for_model(model, str(folder))
    except (OSError, RuntimeError, TypeError, ValueError, onnx.checker.ValidationError) as error:
        raise BadInput(f"the second file, which holds its weights, cannot be used: {error}") from error


def _spell_out_erfc(graph: onnx.GraphProto) -> None:
    """For Keras's GELU, tf2onnx leaves TensorFlow's Erfc in the file, although ONNX has none. It is 1 + erf(-x)."""
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Erfc" and len(node.input) == len(node.output) == 1:
            one, negated, erf = (f"{node.output[0]}/{part}" for part in ("one", "negated", "erf"))
            graph.initializer.append(onnx.numpy_helper.from_array(np.array(1, np.float32), one))
            graph.node.insert(place, onnx.helper.make_node("Erf", [negated], [erf]))
            graph.node.insert(place, onnx.helper.make_node("Neg", node.input, [negated]))
            node.op_type, node.input[:] = "Add", [erf, one]
