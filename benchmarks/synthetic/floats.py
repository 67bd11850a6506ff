"""Float models, made from quantized ones."""

from dataclasses import replace

import numpy as np

from nnbake.ir import Graph


def in_floats(graph: Graph) -> Graph:
    """Each quantized tensor becomes the floats that it stands for. The tensors are changed in place."""
    for tensor in {tensor for op in graph.ops for tensor in (*op.inputs, *op.outputs)}:
        if quantization := tensor.quantization:
            if tensor.data is not None:
                along_axis = [-1 if axis == quantization.axis else 1 for axis in range(tensor.data.ndim)]
                scales = np.reshape(quantization.scales, along_axis)
                tensor.data = ((tensor.data.astype(float) - quantization.zero_points[0]) * scales).astype(np.float32)
            tensor.dtype, tensor.quantization = "float32", None
    return replace(graph, ops=[replace(op, intermediates=[]) for op in graph.ops])
