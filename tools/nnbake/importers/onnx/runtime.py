"""Running an ONNX model in onnxruntime, to check the imported graph against it."""

from collections.abc import Sequence

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.importers.onnx import ends
from nnbake.importers.onnx.library import ADVICE, onnx

_ONLY_FATAL_ERRORS = 4


def run_model(model: onnx.ModelProto, inputs: Sequence[np.ndarray], channels_last: bool) -> list[np.ndarray]:
    """Samples have the layouts of the imported graph. They run one by one, since the batch size may be fixed."""
    try:
        import onnxruntime
    except ImportError as error:
        raise BadInput(f"checking an ONNX model needs onnxruntime ({error}): {ADVICE}") from None
    onnxruntime.set_default_logger_severity(_ONLY_FATAL_ERRORS)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ONLY_FATAL_ERRORS
    options.intra_op_num_threads = 1
    # Its fused integer kernels saturate on some processors. Without them, it computes what the file says.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    moved = ends.channels_first_ends(model.graph) if channels_last else set()
    entries = ends.fed_inputs(model.graph)
    feeds = [
        {entry.name: _as_fed(x, entry, entry.name in moved) for entry, x in zip(entries, sample, strict=True)}
        for sample in zip(*inputs, strict=True)
    ]
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        runs = [session.run(None, feed) for feed in feeds]
    except Exception as error:  # Its errors have no common base.
        raise BadInput(f"onnxruntime cannot run this model: {' '.join(str(error).split())}") from error
    return [
        np.stack([y.transpose(ends.axis_order(y.ndim, entry.name in moved)) for y in results])
        for entry, results in zip(model.graph.output, zip(*runs, strict=True), strict=True)
    ]


def _as_fed(sample: np.ndarray, entry: onnx.ValueInfoProto, channels_last: bool) -> np.ndarray:
    shape = ends.input_shape(entry)
    order = ends.axis_order(len(shape), channels_last)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(entry.type.tensor_type.elem_type)
    in_onnx_order = sample.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))
    return np.array(in_onnx_order, dtype, order="C")
