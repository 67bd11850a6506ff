"""Models that are sound but cannot be compiled: one message, with every cause and what to do."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.compiler import compile_model
from nnbake.ir import Activation, Attributes, Graph, Op, Quantization, Tensor
from nnbake.ir.ops.dense import DenseAttributes
from nnbake.ir.ops.floats import FLOAT_CHECKS
from nnbake.ir.ops.softmax import SoftmaxAttributes
from nnbake.report.operators import page
from nnbake.tflite import write_model
from synthetic import Builder


def refusal(model):
    with pytest.raises(BadInput) as error:
        compile_model(write_model(model) if isinstance(model, Graph) else model)
    return str(error.value)


def perceptron(activations, weights, layers=9):
    scale = Quantization.of(0.1)
    tensors = [Tensor("x", (1, 4), activations, None if activations == "float32" else scale) for _ in range(layers + 1)]
    matrix = Tensor("w", (4, 4), weights, None if weights == "float32" else scale, np.ones((4, 4), weights))
    ops = [Op("FULLY_CONNECTED", [tensors[n], matrix], [tensors[n + 1]], DenseAttributes()) for n in range(layers)]
    return Graph(ops, tensors[:1], tensors[-1:])


def test_one_cause_is_named_once():
    _, line = refusal(perceptron("int8", "uint8")).splitlines()
    assert "layers 0, 1, 2, 3, 4, 5 and 3 more (FULLY_CONNECTED)" in line
    assert "the weights must be" in line


@pytest.mark.parametrize(
    ("tensor", "named"),
    [
        ("sequential_3/phase/Atan2;sequential_3/dense/BiasAdd1", ', in "phase"'),
        ("model/block/attention/einsum/Einsum", ', in "block/attention/einsum"'),
        ("/encoder/fc/Gemm_output_0", ', in "encoder/fc"'),
        ("phase", ', in "phase"'),
        ("StatefulPartitionedCall_1:0", ""),
    ],
)
def test_the_users_own_layer_is_named(tensor, named):
    graph = perceptron("int8", "int8", 2)
    graph.ops[0].kind, graph.ops[0].attributes, graph.ops[0].outputs[0].name = "ATAN2", Attributes(), tensor
    assert f"layer 0 (ATAN2){named}: not supported" in refusal(graph)


def test_what_only_follows_from_a_refused_layer_is_left_out():
    b = Builder(0)
    x = b.tanh(b.input((1, 6)))
    shape = b.op("MAXIMUM", b.op("SHAPE", x, dtype="int32"), b.constant(1))
    b.op("RESHAPE", x, shape)
    b.ops[0].kind = "ATAN2"
    _, line = refusal(b.graph()).splitlines()
    assert "layer 0 (ATAN2)" in line


def test_a_model_compiled_by_vela_is_named():
    graph = perceptron("int8", "int8", 2)
    graph.ops[0].kind = "ethos-u"
    graph.ops[0].inputs.append(Tensor("scratch", (1000,), "uint8"))  # nothing writes it
    _, line = refusal(graph).splitlines()
    assert "compiled for an accelerator, by Arm's Vela" in line


def test_a_published_vela_model_is_named(shared):
    assert "by Arm's Vela" in refusal(shared / "models/other/ethos_u_vela.tflite")


def test_every_cause_is_listed_with_its_layer():
    b = Builder(0)
    x = b.conv(b.input((1, 4, 4, 2)), 3)
    b.tanh(b.tanh(b.softmax(b.add(x, x))))
    b.ops[0].attributes = replace(b.ops[0].attributes, activation=Activation.TANH)
    b.ops[2].attributes = SoftmaxAttributes(beta=0)
    b.ops[3].kind, b.ops[4].kind = "ATAN2", "my_own_operator"
    lines = refusal(b.graph()).splitlines()[1:]
    assert [line.split(", in ")[0].strip() for line in lines] == [
        "layer 0 (CONV_2D)",
        "layer 2 (SOFTMAX)",
        "layers 3 (ATAN2), 4 (Custom:my_own_operator)",
    ]
    assert "fused activation" in lines[0] and "beta" in lines[1] and "not supported" in lines[2]


def test_a_shape_that_is_an_input_is_refused():
    b = Builder(0)
    b.reshape(b.input((1, 6)), (2, 3))
    shape = b.ops[0].inputs[1]
    shape.data = None
    assert "must be known when compiling" in refusal(Graph(b.ops, [*b.inputs, shape], b.ops[0].outputs))


def test_dead_operators_need_no_support():
    b = Builder(0)
    x = b.input((1, 6))
    live, _ = b.tanh(x), b.tanh(x)
    b.ops[1].kind = "ATAN2"
    assert len(compile_model(write_model(b.graph(live))).steps) == 1


def test_each_operator_that_computes_in_float_has_its_types_on_the_page():
    titles_of = {}
    for section in page().split("\n## ")[1:]:
        title, _, kinds = section.partition("\n\n")
        for kind in kinds.replace(",", " ").split():
            titles_of.setdefault(kind, []).append(title)
    assert [kind for kind in FLOAT_CHECKS if not kind.islower() and "float32" not in str(titles_of[kind])] == []


def test_the_operator_page_is_current():
    path = Path(__file__).parents[2] / "docs/operators.md"
    assert path.read_text() == page(), "run: python -m nnbake.report.operators > docs/operators.md"
