"""Files with signatures: which subgraph is compiled, and what its inputs and outputs are called."""

import numpy as np
import pytest

from nnbake.common.errors import BadInput
from nnbake.compiler import compile_model
from nnbake.data.samples import read_for_model, save_run
from nnbake.reference import Comparison, run_reference, sample_inputs
from nnbake.tflite import read_model, write_model
from support.model_files import signed, unpacked
from synthetic import Builder


def one_layer(size):
    b = Builder(size)
    b.dense(b.input((1, size)), 3)
    return b.graph()


def two_by_two(inputs=("gyro", "accel")):
    """The two inputs have one shape, so that only their names tell them apart."""
    b = Builder(0)
    first, second = b.input((1, 4)), b.input((1, 4))
    graph = b.graph(b.dense(first, 2), b.dense(second, 3))
    return signed({"serving_default": graph}, names=[*inputs, "pace", "activity"])


@pytest.mark.parametrize("position", [0, 1, 2])
def test_the_default_signature_is_what_is_compiled_and_what_the_interpreter_runs(position):
    names = ["train", "save"]
    names.insert(position, "serving_default")
    graphs = {name: one_layer(5 + number) for number, name in enumerate(names)}
    compiled, wanted = compile_model(signed(graphs)), graphs["serving_default"]
    assert compiled.notes == ["took the signature 'serving_default', and left out 'train', 'save'"]
    assert compiled.inputs[0].shape == wanted.inputs[0].shape
    inputs = sample_inputs(wanted, 1)
    (found,), (alone,) = run_reference(compiled.model, inputs), run_reference(write_model(wanted), inputs)
    assert np.array_equal(found.outputs, alone.outputs)
    assert read_model(compiled.model).data == compiled.model


def test_a_lone_signature_may_have_any_name():
    assert compile_model(signed({"infer": one_layer(5)})).notes == []


def test_several_signatures_without_a_default_are_listed():
    with pytest.raises(BadInput, match="the signatures 'encode', 'decode', and none is called 'serving_default'"):
        read_model(signed({"encode": one_layer(5), "decode": one_layer(6)}))


def test_the_header_has_the_signatures_names_in_the_files_order():
    header = compile_model(two_by_two()).files["net.h"]
    for line in ('Input 0, "gyro"', 'Input 1, "accel"', 'Output 0, "pace"', 'Output 1, "activity"'):
        assert line in header


def test_a_signature_is_written_back():
    (signature,) = unpacked(write_model(read_model(two_by_two()).graph)).signatureDefs
    assert signature.signatureKey == b"serving_default"
    assert [end.name for end in signature.inputs + signature.outputs] == [b"gyro", b"accel", b"pace", b"activity"]


def test_a_mismatch_names_the_output():
    model = read_model(two_by_two())
    (run,) = run_reference(model.data, sample_inputs(model.graph, 1))
    mismatch = Comparison().outputs([run.outputs[0], ~run.outputs[1]], run, [end.name for end in model.graph.outputs])
    assert str(mismatch).startswith('output 1 ("activity"), element')


ONES, TWOS = np.full((3, 4), 1, np.int8), np.full((3, 4), 2, np.int8)


def read_back(tmp_path, model, **arrays):
    np.savez(tmp_path / "data.npz", **arrays)
    samples = read_for_model(tmp_path / "data.npz", read_model(model).graph)
    return [int(values.flat[0]) for values in samples.inputs], samples.labels


@pytest.mark.parametrize("keys", [("gyro", "accel"), ("GYRO", "Accel"), ("input_0", "input_1"), ("arr_0", "arr_1")])
def test_arrays_go_to_the_inputs_by_name_or_by_position(keys, tmp_path):
    assert read_back(tmp_path, two_by_two(), **{keys[1]: TWOS, keys[0]: ONES}) == ([1, 2], None)


def test_an_input_called_y_is_not_taken_for_the_labels(tmp_path):
    values, labels = read_back(tmp_path, two_by_two(("y", "x")), x=TWOS, y=ONES, labels=[0, 1, 1])
    assert (values, labels.tolist()) == ([1, 2], [0, 1, 1])


def test_other_keys_are_answered_with_the_names(tmp_path):
    with pytest.raises(BadInput, match="with the arrays gyro, accel "):
        read_back(tmp_path, two_by_two(), gyro=ONES, imu=TWOS)


def test_names_that_contradict_positions_are_not_guessed_at_unless_nnbake_saved_them(tmp_path):
    model = two_by_two(("input_1", "input_0"))
    with pytest.raises(BadInput, match="by name or by position"):
        read_back(tmp_path, model, input_0=ONES, input_1=TWOS)
    assert read_back(tmp_path, model, arr_0=ONES, arr_1=TWOS)[0] == [1, 2]
    save_run(tmp_path / "run.npz", [ONES, TWOS], [])
    assert read_for_model(tmp_path / "run.npz", read_model(model).graph).inputs[0].flat[0] == 1


@pytest.mark.parametrize(
    ("name", "ends"),
    [("two_inputs", "context imu output_1 output_0"), ("two_outputs", "temp accel gyro output_1 output_0 output_2")],
)
def test_the_converters_own_files(name, ends, shared, tmp_path):
    path = shared / f"faults/compile/{name}.tflite"
    compiled = compile_model(path)
    assert [tensor.name for tensor in compiled.inputs + compiled.outputs] == ends.split()
    assert "StatefulPartitionedCall" not in compiled.files["net.h"]
    arrays = {tensor.name: np.full(tensor.shape, n, tensor.dtype) for n, tensor in enumerate(compiled.inputs)}
    assert read_back(tmp_path, path, **dict(sorted(arrays.items())))[0] == list(range(len(arrays)))
