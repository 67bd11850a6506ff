"""Computing the nodes whose inputs are all constant, such as the arithmetic on shapes, with ONNX's own evaluator."""

import warnings

import numpy as np

from nnbake.importers.onnx.library import ReferenceEvaluator, onnx
from nnbake.importers.onnx.values import Constant
from nnbake.ir.ops.movement import check_size
from nnbake.ir.ops.operator import require

_KEEP_GRID = ("Cast", "Expand", "Flatten", "Reshape", "Squeeze", "Transpose", "Unsqueeze")
_LONGEST_SETTING = 64  # Shape inference gets the values of inputs up to this size, since they may be shapes or axes.
_RANDOM = ("Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")


def fold(proto: onnx.NodeProto, opset: int, inputs: dict[str, Constant]) -> list[Constant]:
    require(proto.op_type not in _RANDOM, "it draws random numbers; export the model in evaluation mode")
    arrays = {name: constant.array for name, constant in inputs.items()}
    try:
        _check_sizes(proto, opset, arrays)
        with warnings.catch_warnings(action="ignore"):
            results = ReferenceEvaluator(_alone(proto, arrays), opsets={"": opset}).run(None, arrays)
    except Exception as error:  # The evaluator raises whatever its operators do.
        raise ValueError(
            f"its constant result cannot be computed ({str(error).strip().partition(chr(10))[0]})"
        ) from error
    assert isinstance(results, list)
    require(not any(isinstance(result, list) for result in results), "sequences of tensors are not supported")
    grid = inputs[proto.input[0]].grid if proto.op_type in _KEEP_GRID else None
    return [Constant(np.asarray(result), grid) for result in results]


def tensor_type(dtype: str | np.dtype, shape: tuple[int, ...]) -> onnx.TypeProto:
    return onnx.helper.make_tensor_type_proto(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def _alone(proto: onnx.NodeProto, arrays: dict[str, np.ndarray]) -> onnx.GraphProto:
    """The evaluator heeds the opset only for a node that is in a graph."""
    inputs, outputs = (list(map(onnx.helper.make_empty_tensor_value_info, names)) for names in (arrays, proto.output))
    return onnx.helper.make_graph([proto], "constant", inputs, outputs)


def _check_sizes(proto: onnx.NodeProto, opset: int, arrays: dict[str, np.ndarray]) -> None:
    """A few bytes of a damaged file can ask for terabytes, so the result's shape is worked out before its values."""
    types = {name: tensor_type(array.dtype, array.shape) for name, array in arrays.items()}
    short = {name: onnx.numpy_helper.from_array(x) for name, x in arrays.items() if x.size <= _LONGEST_SETTING}
    schema, imports = onnx.defs.get_schema(proto.op_type, opset), [onnx.helper.make_opsetid("", opset)]
    for result in onnx.shape_inference.infer_node_outputs(schema, proto, types, short, opset_imports=imports).values():
        check_size(dim.dim_value for dim in result.tensor_type.shape.dim)
