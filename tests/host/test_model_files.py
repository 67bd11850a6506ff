"""Reading and writing .tflite files: round trips, repairs, and files that are not what they should be."""

import gzip
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from click.testing import CliRunner

from nnbake.cli import main
from nnbake.common.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op, Quantization, Tensor, limits
from nnbake.reference import run_reference, sample_inputs
from nnbake.tflite import read_model, write_model
from support import model_files
from synthetic import FAMILIES, Builder, random_network


def small():
    b = Builder(0)
    b.softmax(b.dense(b.conv(b.input((1, 6, 6, 3)), 4), 5, bias=False, weight_type="int4"))
    return b.graph()


def edited(change):
    return model_files.edited(small(), change)


@pytest.mark.parametrize("family", FAMILIES)
def test_writing_what_was_read_gives_the_same_file(family):
    data = write_model(replace(random_network(1, family), metadata={"note": b"\0kept"}))
    model = read_model(data)
    assert (write_model(model.graph), model.data, model.repairs) == (data, data, [])


def test_what_the_graph_holds():
    written = small()
    data = write_model(written)
    conv, dense, _ = read_model(data).graph.ops
    assert [conv.layers, dense.layers, dense.inputs[2]] == [(0,), (1,), ABSENT]
    assert (dense.inputs[1].dtype, dense.inputs[1].values.dtype) == ("int4", np.int8)
    assert np.array_equal(dense.inputs[1].values, written.ops[1].inputs[1].values)
    assert conv.inputs[1].quantization == written.ops[0].inputs[1].quantization
    assert data.index(conv.inputs[1].values.tobytes()) % 16 == 0


def test_missing_options_take_their_defaults():
    def drop(model, graph):
        graph.operators[1].builtinOptions, graph.operators[1].builtinOptionsType = None, 0

    assert read_model(edited(drop)).graph.ops[1].attributes.keep_dims is False


def test_stated_shapes_give_way_to_computed_ones():
    data = edited(lambda model, graph: setattr(graph.tensors[graph.operators[0].outputs[0]], "shape", [1, 1, 1, 4]))
    assert read_model(data).graph.ops[0].outputs[0].shape == (1, 6, 6, 4)


def test_a_misplaced_quantized_dimension_is_repaired():
    data = edited(lambda _, g: setattr(g.tensors[g.operators[0].inputs[2]].quantization, "quantizedDimension", 3))
    model = read_model(data)
    inputs = sample_inputs(model.graph, 1)
    with pytest.raises(BadInput, match="quantized_dimension"):
        run_reference(data, inputs)
    assert len(model.repairs) == 1 and model.graph.ops[0].inputs[2].quantization.axis == 0
    (repaired,), (sound,) = run_reference(model.data, inputs), run_reference(write_model(small()), inputs)
    assert np.array_equal(repaired.outputs, sound.outputs)


@pytest.mark.parametrize(("stated", "repaired"), [(-18, -15), (-15, -15), (-9, -9), (-5, -9)])
def test_an_lstm_cell_scale_is_brought_into_range(stated, repaired):
    b = Builder(0)
    b.lstm(b.input((1, 3, 4)), 5)
    b.ops[0].inputs[19].quantization = Quantization.of(2.0**stated)
    model = read_model(write_model(b.graph()))
    assert len(model.repairs) == (stated != repaired)
    assert model.graph.ops[0].inputs[19].scale == read_model(model.data).graph.ops[0].inputs[19].scale == 2.0**repaired


def first_input(**fields):
    return edited(lambda model, graph: vars(graph.tensors[0]).update(fields))


def scaled(scale, zero_point=0):
    return first_input(quantization=schema.QuantizationParametersT(scale=[scale], zeroPoint=[zero_point]))


def first_op(**fields):
    return edited(lambda model, graph: vars(graph.operators[0]).update(fields))


def too_many_operators():
    tensors = [Tensor("", (1,), "int8") for _ in range(limits.OPERATORS + 2)]
    ops = [Op("TANH", [a], [b]) for a, b in pairwise(tensors)]
    return write_model(Graph(ops, tensors[:1], tensors[-1:]))


BAD_FILES = {
    "it is empty": lambda: b"",
    "Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "HTML page": lambda: b"\xef\xbb\xbf\n\n<!DOCTYPE html><html></html>",
    "compressed with gzip": lambda: gzip.compress(write_model(small())),
    "not a .tflite file": lambda: bytes(range(99)),
    "cut short": lambda: write_model(small())[:700],
    "larger than the limit of 32 MiB": lambda: write_model(small()) + bytes(limits.FILE_BYTES),
    "10,001 operators, and the limit is 10,000": too_many_operators,
    "holds no graph": lambda: edited(lambda model, graph: model.subgraphs.clear()),
    "has no outputs": lambda: edited(lambda model, graph: setattr(graph, "outputs", [])),
    "refers to tensor 99": lambda: first_op(inputs=[99, 1, 2]),
    "refers to tensor -1": lambda: first_op(outputs=[-1]),
    "refers to operator code 7": lambda: first_op(opcodeIndex=7),
    "refers to buffer 50": lambda: first_input(buffer=50),
    "in an external buffer, a separate file": lambda: edited(lambda _, g: setattr(g.tensors[1], "externalBuffer", 1)),
    "the file ends before them": lambda: model_files.with_buffers_after_the_graph(write_model(small()))[:-40],
    "has a cycle": lambda: first_op(inputs=[5, 1, 2]),
    "gets its value in two places": lambda: first_op(outputs=[0]),
    "cannot work on int8[1, 6, 6, 3]": lambda: first_op(inputs=[0]),
    "do not match the input's channels": lambda: first_input(shape=[1, 6, 6, 4]),
    "must be positive": lambda: first_op(builtinOptions=schema.Conv2DOptionsT()),
    "holds 108 bytes": lambda: edited(lambda model, graph: setattr(graph.tensors[1], "shape", [4, 3, 3, 4])),
    "scale 0.0": lambda: scaled(0),
    "scale nan": lambda: scaled(np.nan),
    "scale -1.0": lambda: scaled(-1),
    "zero point outside": lambda: scaled(1, 300),
    "impossible shape": lambda: first_input(shape=[1, -6, 6, 3]),
    "elements in tensor": lambda: first_input(shape=[2**31 - 1] * 4),
    "dimensions in tensor": lambda: first_input(shape=[1] * 40),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_its_fault(cause, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(BAD_FILES[cause]())
    with pytest.raises(BadInput) as error:
        read_model(path)
    assert str(path) in str(error.value) and cause in str(error.value)


def test_an_intermediate_marked_as_state_is_refused():
    b = Builder(0)
    b.lstm(b.input((1, 3, 4)), 5)
    b.ops[0].intermediates[0].variable = True
    with pytest.raises(BadInput, match="marked as state"):
        read_model(write_model(b.graph()))


def test_a_folder_or_a_missing_file(tmp_path):
    for path in (tmp_path, tmp_path / "absent.tflite"):
        with pytest.raises(BadInput, match=f"cannot read {path}"):
            read_model(path)


def test_generate_exits_2_and_writes_nothing(tmp_path):
    (tmp_path / "page.tflite").write_text("<html>")
    result = CliRunner().invoke(main, ["generate", str(tmp_path / "page.tflite"), "-o", str(tmp_path / "out")])
    assert result.exit_code == 2 and "HTML page" in result.output
    assert not (tmp_path / "out").exists()


def test_every_truncation_is_refused():
    data = write_model(small())
    for length in range(len(data) - 8):  # the last bytes are padding
        with pytest.raises(BadInput):
            read_model(data[:length])
