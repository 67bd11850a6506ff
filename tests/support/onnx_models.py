"""Comparing the graphs of imported ONNX models with onnxruntime."""

import numpy as np

from nnbake.importers.onnx import graph_of
from nnbake.importers.onnx.runtime import run_model
from nnbake.ir.checker import check_graph
from nnbake.reference.interpreter import run_reference
from nnbake.tflite import read_model, write_model


def run_graph(graph, inputs):
    """The outputs of the written file in LiteRT. The first axis of each array counts samples."""
    check_graph(graph)
    runs = run_reference(read_model(write_model(graph)).data, zip(*inputs, strict=True), reset=True)
    return [np.stack(outputs) for outputs in zip(*(run.outputs for run in runs), strict=True)]


def imported(model, channels_last=False, tolerance=1e-5):
    """The model's graph, after checking that it computes what onnxruntime does."""
    graph, random = graph_of(model, channels_last), np.random.default_rng(0)
    inputs = [
        random.normal(size=(3, *x.shape)).astype(x.dtype)
        if x.dtype == "float32"
        else random.integers(5, size=(3, *x.shape)).astype(x.dtype)
        for x in graph.inputs
    ]
    for found, wanted in zip(run_graph(graph, inputs), run_model(model, inputs, channels_last), strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * max(np.abs(wanted).max(), 1))
    return graph


def kinds(graph):
    """The operators that do work, which a reshape does not."""
    return [op.kind for op in graph.ops if op.kind != "RESHAPE"]
