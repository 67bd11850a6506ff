"""The model's inputs and outputs: their shapes, types and layouts."""

import re
from collections import defaultdict

from nnbake.common.errors import BadInput
from nnbake.importers.onnx.library import onnx
from nnbake.importers.onnx.node import Node, Target
from nnbake.importers.onnx.ops import KEEP_AXES, ON_IMAGES
from nnbake.importers.onnx.values import Layout, Value, View
from nnbake.ir import Shape, Tensor
from nnbake.ir.checker import check_shape

_TYPES: dict[int, str] = {
    **dict.fromkeys((onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.DOUBLE), "float32"),
    onnx.TensorProto.BOOL: "bool",
    onnx.TensorProto.INT8: "int8",
    onnx.TensorProto.UINT8: "uint8",
    onnx.TensorProto.INT16: "int16",
    onnx.TensorProto.INT32: "int32",
    onnx.TensorProto.INT64: "int64",
}
_BATCH = re.compile("batch", re.IGNORECASE)
_TIME = re.compile("seq|time|len|step|frame", re.IGNORECASE)


def fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Return the inputs without the weights, which older files list among them."""
    weights = {tensor.name for tensor in graph.initializer}
    return [entry for entry in graph.input if entry.name not in weights]


def input_shape(entry: onnx.ValueInfoProto) -> Shape:
    """Return the shape, with 1 for a batch size that the file leaves open."""
    if not entry.type.tensor_type.HasField("shape"):
        raise BadInput(f"its input '{entry.name}' is no tensor of a stated shape")
    dims = entry.type.tensor_type.shape.dim
    if any(dim.HasField("dim_value") and dim.dim_value == 0 for dim in dims[1:]):
        raise BadInput(f"its input '{entry.name}' is empty")
    names = {axis: str(dim.dim_param) for axis, dim in enumerate(dims) if dim.dim_value <= 0}
    batch = [axis for axis, name in names.items() if _BATCH.search(name)]
    if not batch and not _TIME.search(names.get(0, "")):
        batch = [0]
    for axis in sorted(names.keys() - batch):
        shown = ", ".join(
            names[place] or "?" if place in names else str(dim.dim_value) for place, dim in enumerate(dims)
        )
        raise BadInput(
            f"its input '{entry.name}' is [{shown}], which leaves the length of axis {axis} open. "
            "Export it with a fixed length there; only the batch size may be dynamic"
        )
    return tuple(max(dim.dim_value, 1) for dim in dims)


def add_input(target: Target, entry: onnx.ValueInfoProto, channels_last: bool) -> View:
    shape, code = input_shape(entry), entry.type.tensor_type.elem_type
    if code not in _TYPES:
        raise BadInput(f"its input '{entry.name}' holds neither floats nor integers of a supported type")
    order = axis_order(len(shape), channels_last)
    tensor = Tensor(str(entry.name), tuple(shape[axis] for axis in order), _TYPES[code])
    check_shape(tensor)
    target.graph.inputs.append(tensor)
    return View.of(tensor, order)


def add_output(target: Target, name: str, value: Value, channels_last: bool) -> None:
    """The output is a RESHAPE of its own, in case it is an input or another output too. `tidy` drops needless ones."""
    node = Node(target, name)
    if not isinstance(value, View):
        raise BadInput(f"its output '{name}' depends on no input")
    layout: Layout = axis_order(len(value.shape), channels_last)
    tensor = node.tensor(value, layout)
    output = node.emit("RESHAPE", tensor, tensor.shape)
    output.name = name
    target.graph.outputs.append(output)


def axis_order(rank: int, channels_last: bool) -> tuple[int, ...]:
    return (0, *range(2, rank), 1) if channels_last and rank > 2 else tuple(range(rank))


def channels_first_ends(graph: onnx.GraphProto) -> set[str]:
    """Return the inputs and outputs that have their axes in common with a convolution or a pool.

    Any other has no channels to move: it is a sequence, say, or an image that the model itself transposes.
    """
    earlier, later = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for node in graph.node:
        if node.op_type in KEEP_AXES and node.output:
            earlier[node.output[0]] += node.input
            for name in node.input:
                later[name] += node.output
    on_images = [node for node in graph.node if node.op_type in ON_IMAGES]
    feeding = _reached([name for node in on_images for name in node.input[:1]], earlier)
    fed = _reached([name for node in on_images for name in node.output[:1]], later)
    return feeding & {entry.name for entry in graph.input} | fed & {entry.name for entry in graph.output}


def _reached(pending: list[str], neighbours: defaultdict[str, list[str]]) -> set[str]:
    reached = set()
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            pending += neighbours[name]
    return reached
