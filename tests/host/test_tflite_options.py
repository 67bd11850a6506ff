"""The table between the schema's options and attributes loses nothing, in either direction."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from nnbake.common.errors import BadInput
from nnbake.ir import Attributes
from nnbake.ir.ops import OPERATORS
from nnbake.tflite import read_model, write_model
from nnbake.tflite.options import LAYOUTS
from support.model_files import edited, unpacked
from synthetic import Builder


@pytest.mark.parametrize("kind", LAYOUTS)
def test_every_option_has_a_place(kind):
    layout = LAYOUTS[kind]
    placed = {option for field in layout.fields.values() for option in field.options} | set(layout.implied)
    assert set(vars(layout.options_class())) - {"padding"} == placed


def test_every_operator_of_a_file_that_has_attributes_is_in_the_table():
    with_attributes = {kind for kind, operator in OPERATORS.items() if operator.attributes is not Attributes}
    assert {kind for kind in with_attributes if kind.isupper()} <= LAYOUTS.keys() <= OPERATORS.keys()


def records(data):
    """Return each operator's code, version and options, as the schema's own reader sees them."""
    model, found = unpacked(data), []
    for op in (op for subgraph in model.subgraphs for op in subgraph.operators):
        code = model.operatorCodes[op.opcodeIndex]
        options = [vars(table) for table in (op.builtinOptions, op.builtinOptions2) if table]
        found.append((code.builtinCode, code.customCode, code.version, options, op.customOptions))
    return found


def test_unsupported_operators_are_written_back_whole():
    b = Builder(0)
    b.conv(b.tanh(b.tanh(b.tanh(b.input((1, 5, 4, 2))))), 3, stride=2)

    def make_foreign(model, graph):
        kinds = schema.BuiltinOperator
        for op, (code, name) in zip(
            graph.operators, [(kinds.CUSTOM, "my_op"), (kinds.UNIQUE, None), (kinds.STABLEHLO_IOTA, None)], strict=False
        ):
            op.opcodeIndex = len(model.operatorCodes)
            model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), name, 3, code))
        custom, unique, iota = graph.operators[:3]
        custom.customOptions = [1, 2, 3]
        unique.builtinOptionsType = schema.BuiltinOptions.UniqueOptions
        unique.builtinOptions = schema.UniqueOptionsT(idxOutType=schema.TensorType.INT64)
        iota.builtinOptions2Type = schema.BuiltinOptions2.StablehloIotaOptions
        iota.builtinOptions2 = schema.StablehloIotaOptionsT(iotaDimension=2)

    data = edited(b.graph(), make_foreign)
    assert records(data)[0][1] == b"my_op"
    np.testing.assert_equal(records(write_model(read_model(data).graph)), records(data))


def test_a_convolution_in_another_subgraph_keeps_its_padding():
    main, body = Builder(0), Builder(1)
    main.tanh(main.input((1, 4)))
    body.conv(body.input((1, 5, 4, 2)), 3)
    data = write_model(replace(main.graph(), subgraphs=[body.graph()]))
    assert write_model(read_model(data).graph) == data


@pytest.mark.parametrize("change", [{"margins": ((1, 0), (0, 0))}, {"dilations": (2, 1)}])
def test_what_a_file_cannot_state_is_not_written(change):
    b = Builder(0)
    b.pool(b.input((1, 6, 6, 2)))
    b.ops[0].attributes = replace(b.ops[0].attributes, **change)
    with pytest.raises(BadInput, match=f"no way to state the {next(iter(change))} of layer 0"):
        write_model(b.graph())


@pytest.mark.parametrize(
    ("position", "option", "message"),
    [(0, "fusedActivationFunction", "no activation"), (0, "padding", "no padding"), (1, "numSplits", "do not match")],
)
def test_an_impossible_option_is_named(position, option, message):
    b = Builder(0)
    b.split(b.conv(b.input((1, 4, 4, 2)), 4), 2)
    with pytest.raises(BadInput, match=message):
        read_model(edited(b.graph(), lambda _, graph: setattr(graph.operators[position].builtinOptions, option, 9)))
