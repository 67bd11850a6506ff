"""Finding what, in a Keras file's description, would run code of the file's choosing if it were loaded.

Keras 3's safe mode stops such code too. This check comes first, to name the layer and because Keras 2 stops far less.
"""

import builtins
import re
from collections.abc import Iterator
from typing import Any

_CARRY_CODE = {"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "FlaxLayer", "JaxLayer"}
_CARRY_CODE |= {"InstanceMethod", "InstanceProperty", "ClassMethod"}

# Keras 2 stores an expression such as `x / 2` as a layer that names a function of TensorFlow's or, before 2.4, one of
# its operations. Those that only compute are taken. Others could write files or call Python.
_FUNCTION_LAYERS = ("TFOpLambda", "SlicingOpLambda")
_PURE_FUNCTION = re.compile(
    r"(compat\.v1\.)?((__operators__|math|nn|linalg|signal)\.\w+"
    r"|image\.(resize\w*|\w+_to_\w+|per_image_standardization|central_crop|convert_image_dtype)"
    r"|broadcast_to|cast|clip_by_value|concat|convert_to_tensor|einsum|expand_dims|fill|gather|identity|norm|ones"
    r"|ones_like|pad|range|repeat|reshape|reverse|roll|shape|slice|split|squeeze|stack|stop_gradient|strided_slice"
    r"|tensordot|tile|transpose|unstack|where|zeros|zeros_like)"
)
_PURE_OPERATION = re.compile(
    r"Abs|Add|AddN|AddV2|ArgMax|BatchMatMulV2|BiasAdd|Cast|ConcatV2|Elu|Exp|ExpandDims|GatherV2|Identity|LeakyRelu|Log"
    r"|LogSoftmax|MatMul|Max|Maximum|Mean|Min|Minimum|MirrorPad|Mul|Neg|Pack|Pad|PadV2|Pow|RealDiv|Relu|Relu6|Reshape"
    r"|ResizeBilinear|ResizeNearestNeighbor|ReverseV2|Rsqrt|Shape|Sigmoid|Slice|Softmax|Softplus|Split|SplitV|Sqrt"
    r"|Square|SquaredDifference|Squeeze|StridedSlice|Sub|Sum|Tanh|Tile|Transpose|Unpack"
)
_CLASS_NAME = re.compile(r"[A-Z]\w*")
_KERAS_MODULE = re.compile(r"(tf_)?keras(\.\w+)*")


def code_in(description: Any, from_keras_2: bool) -> str | None:
    """Return the first such thing, in words."""
    for entry in objects_in(description):
        kind, settings = entry.get("class_name"), entry.get("config")
        if kind in _CARRY_CODE or (kind in (*_FUNCTION_LAYERS, "TensorFlowOpLayer") and not _only_computes(entry)):
            name = settings.get("name", "") if isinstance(settings, dict) else ""
            return f"the {kind} layer {name}".strip()
        if from_keras_2 and entry.get("module") and not _part_of_keras(entry):
            return f"the custom object {settings if kind == 'function' else kind}"
    return None


def objects_in(node: Any) -> Iterator[dict]:
    """Yield every JSON object, at any depth."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from objects_in(child)


def _only_computes(layer: dict) -> bool:
    if layer["class_name"] in _FUNCTION_LAYERS:
        return bool(_PURE_FUNCTION.fullmatch(layer["config"]["function"]))
    return bool(_PURE_OPERATION.fullmatch(layer["config"]["node_def"]["op"]))


def _part_of_keras(entry: dict) -> bool:
    """Keras 2 imports any module that a .keras file names, and calls what it finds there."""
    if entry["class_name"] == "function":  # activations are filed under builtins, and found elsewhere
        return entry["module"] == "builtins" and not hasattr(builtins, entry["config"])
    names = entry["class_name"], entry.get("registered_name") or entry["class_name"]
    return bool(_KERAS_MODULE.fullmatch(entry["module"])) and all(map(_CLASS_NAME.fullmatch, names))
