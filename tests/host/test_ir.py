"""The typed graph: attributes, the graph checker, and passes that leave the model alone."""

import re
from dataclasses import FrozenInstanceError, replace
from pathlib import Path

import numpy as np
import pytest

import nnbake
from nnbake.common.errors import BadInput
from nnbake.compiler import compile_model, passes
from nnbake.ir import Attributes, Graph, Op, Tensor
from nnbake.ir.checker import check_graph
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.convolution import ConvolutionAttributes
from nnbake.ir.ops.softmax import SoftmaxAttributes
from nnbake.ir.ops.windows import window_axes
from nnbake.reference import run_reference
from nnbake.tflite import read_model, write_model
from support.mutations import sound_models
from synthetic import FAMILIES, Builder, random_network


def padded_cnn():
    b = Builder(0)
    x = b.conv(
        b.pad(b.input((1, 8, 7, 3)), [(0, 0), (2, 0), (0, 3), (0, 0)]), 12, stride=2, activation="relu", dead=0.7
    )
    b.softmax(b.dense(b.reshape(x, (1, x.size)), 5))
    return read_model(write_model(b.graph())).graph


def test_one_model_compiles_twice_to_the_same_c_and_stays_as_it_was():
    files = [write_model(padded_cnn()), *sound_models(), *(write_model(random_network(0, name)) for name in FAMILIES)]
    for data in files:
        model = read_model(data)
        assert compile_model(model).files == compile_model(model).files
        assert write_model(model.graph) == data


def test_attributes_are_frozen_and_read_through_their_own_class():
    conv = padded_cnn().ops[1]
    assert ConvolutionAttributes.of(conv).strides == (2, 2)
    with pytest.raises(AttributeError, match="CONV_2D has ConvolutionAttributes"):
        SoftmaxAttributes.of(conv)
    with pytest.raises(FrozenInstanceError):
        conv.attributes.strides = (1, 1)


def test_margins_are_explicit_from_import_on_and_take_in_a_pad():
    graph = padded_cnn()
    assert graph.ops[1].attributes.margins == ((0, 1), (0, 1))
    graph = passes.simplified(graph)
    passes.fuse(graph)
    conv = graph.ops[0]
    assert type(conv.attributes) is ConvolutionAttributes and conv.attributes.margins == ((2, 1), (0, 4))
    assert [(axis.length, axis.before, axis.outputs) for axis in window_axes(conv)] == [(8, 2, 5), (7, 0, 5)]


DAMAGE = {
    "its outputs are [(1, 6)], and should be [(1, 5)]": lambda ops: setattr(ops[-1].outputs[0], "shape", (1, 6)),
    "should be SoftmaxAttributes": lambda ops: setattr(ops[-1], "attributes", Attributes()),
    "layer 1 (CONV_2D) cannot work on": lambda ops: setattr(ops[1], "attributes", ConvolutionAttributes()),
    "its number of inputs must be 1": lambda ops: ops[-1].inputs.append(ops[-1].inputs[0]),
    "before anything writes it": lambda ops: ops.reverse(),
    "gets its value in two places": lambda ops: ops.append(replace(ops[-1])),
    "nothing writes the output": lambda ops: ops.pop(),
    "holds 3 values": lambda ops: setattr(ops[1].inputs[2], "data", np.zeros(3, np.int32)),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_the_checker_finds(message):
    graph = padded_cnn()
    check_graph(graph)
    DAMAGE[message](graph.ops)
    with pytest.raises(BadInput, match=re.escape(message)):
        check_graph(graph)


def test_the_suite_checks_the_graph_after_each_pass():
    graph = padded_cnn()
    graph.outputs[0].shape = (1, 6)
    with pytest.raises(pytest.fail.Exception, match="after resolve_variables"):
        passes.simplified(graph)


def test_the_schema_stays_inside_the_tflite_package():
    package = Path(nnbake.__file__).parent
    schema_words = re.compile(r"schema_py_generated|strideH|fusedActivationFunction|nnbake\.tflite\.(names|options)")
    outside = [path for path in package.rglob("*.py") if path.parent.name != "tflite"]
    assert [path for path in outside if schema_words.search(path.read_text())] == []


def floats(*shapes):
    return [("float32", shape) for shape in shapes]


SHAPE_CASES = [
    ("BATCH_MATMUL", floats((2, 1, 3, 4), (5, 4, 6)), {}),
    ("BATCH_MATMUL", floats((4, 3), (2, 6, 4)), {"transpose_left": True, "transpose_right": True}),
    ("GATHER", [*floats((2, 3, 4, 5)), ("int32", (2, 6))], {"axis": -2, "batch_dims": 1}),
    ("GATHER", [*floats((2, 3)), ("int64", ())], {"axis": 1}),
    ("GATHER_ND", [*floats((2, 3, 4)), ("int32", (5, 1, 2))], {}),
    ("EMBEDDING_LOOKUP", [("int32", (5,)), *floats((2, 3, 4))], {}),
    ("SELECT", [("bool", (2,)), *floats((2, 3), (2, 3))], {}),
    ("SELECT_V2", [("bool", (4, 1, 1)), *floats((2, 1), (3,))], {}),
    ("CUMSUM", [*floats((2, 3)), ("int32", ())], {"reverse": True}),
    ("ADD_N", floats((2, 3), (2, 3), (2, 3)), {}),
    ("L2_POOL_2D", floats((1, 5, 4, 2)), {"size": (2, 3), "strides": (2, 1)}),
    *((kind, floats((2, 1), (3,)), {}) for kind in ("DIV", "POW", "SQUARED_DIFFERENCE")),
    *((kind, floats((2, 3)), {}) for kind in ("L2_NORMALIZATION", "LOG_SOFTMAX", "ROUND", "SIGN")),
]


@pytest.mark.parametrize(("kind", "inputs", "attributes"), SHAPE_CASES)
def test_a_shape_rule_agrees_with_litert(kind, inputs, attributes):
    tensors = [Tensor("x", shape, dtype) for dtype, shape in inputs]
    op = Op(kind, tensors, [Tensor("y", (), "float32")], OPERATORS[kind].attributes(**attributes))
    data = write_model(Graph([op], tensors, op.outputs))
    (run,) = run_reference(data, [[np.zeros(shape, dtype) for dtype, shape in inputs]])
    (read,) = read_model(data).graph.ops
    assert (read.outputs[0].shape, read.attributes) == (run.outputs[0].shape, op.attributes)
