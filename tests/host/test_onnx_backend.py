"""ONNX's own test cases for each operator that is imported, with every input but the first made constant."""

import functools
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from nnbake.common.errors import BadInput
from nnbake.importers.onnx import graph_of
from nnbake.importers.onnx.ops import IMPORTERS
from support.onnx_models import run_graph

BY_DEFINITION = ("Attention", "Celu", "MeanVarianceNormalization", "Mish", "Shrink", "Softsign", "ThresholdedRelu")
# No case of these can be imported: their outputs are constant, or their sequences differ in length.
WITHOUT_CASES = ("Constant", "ReverseSequence", "Shape", "Size")

# A case may be refused only for what the manual lists as unsupported.
OTHER_TYPES = (
    "holds neither floats nor|(computes on|pads|chooses among) (u?int|bool)|a cast from|quantizing float32 to|symmetric"
)
REFUSALS = {
    "ArgMax": "select_last_index",
    "ArgMin": "select_last_index",
    "Attention": "depends on no input",
    "AveragePool": "dilated",
    "BatchNormalization": "training mode",
    "Conv": "3 dimensions",
    "ConvTranspose": "3 dimensions",
    "DequantizeLinear": "for each channel|in blocks",
    "Dropout": "training mode|only its first output",
    "Einsum": "only a transpose, or a product",
    "GatherND": "batch_dims",
    "Gemm": "no order of its input's axes",
    "LSTM": "peepholes",
    "MaxPool": "dilated|only its first output",
    "QuantizeLinear": "for each channel|in blocks",
    "Resize": "cubic|tf_crop_and_resize|antialiasing|aspect ratios",
    "ScatterND": "a reduction",
}


def array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@functools.cache
def cases():
    """Each case of one node on tensors that are not empty, as (name, model, inputs, outputs)."""
    with warnings.catch_warnings(action="ignore"):
        collected = collect_testcases()
    usable = []
    for case in collected:
        inputs, outputs = ([array(value) for value in values] for values in case.data_sets[0])
        tensors = all(isinstance(value, np.ndarray | np.generic) for value in inputs + outputs)
        if len(case.model.graph.node) == 1 and inputs and tensors and all(x.size for x in inputs[:1] + outputs):
            usable.append((case.name, case.model, inputs, outputs))
    return usable


@pytest.mark.parametrize("kind", sorted({*IMPORTERS, *BY_DEFINITION} - {*WITHOUT_CASES}))
def test_operator(kind):
    passed = 0
    for name, model, inputs, outputs in cases():
        if model.graph.node[0].op_type != kind or "_expanded" in name:
            continue
        for entry, values in list(zip(model.graph.input, inputs, strict=True))[1:]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), entry.name))
        try:
            graph = graph_of(model)
        except BadInput as error:
            assert re.search(f"{OTHER_TYPES}|{REFUSALS.get(kind, OTHER_TYPES)}", str(error)), name
            continue
        results = run_graph(graph, [np.array([inputs[0]], graph.inputs[0].dtype)])
        for (found,), wanted in zip(results, outputs, strict=True):
            tolerance = 2e-3 if wanted.dtype == np.float16 else 1e-5  # The relative one is ONNX's own.
            assert found.shape == wanted.shape, name
            np.testing.assert_allclose(found, wanted.astype(float), rtol=1e-3, atol=tolerance, err_msg=name)
        passed += 1
    assert passed
