"""Reading ONNX files: external data, what is refused and how, and damaged files."""

import contextlib

import numpy as np
import onnx
import pytest

from nnbake.common.errors import BadInput
from nnbake.importers.onnx import graph_of, import_graph, run_source
from nnbake.tflite import read_model, write_model
from support.mutations import AWKWARD
from support.onnx_models import imported, run_graph
from synthetic.onnx_nets import Net, attention, recurrent, small_cnn


def saved_in_two_files(folder):
    onnx.save(small_cnn(Net()), folder / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    return folder / "net.onnx"


def test_weights_may_be_in_a_second_file(tmp_path):
    path = saved_in_two_files(tmp_path)
    assert write_model(import_graph(path)) == write_model(graph_of(small_cnn(Net())))
    assert run_source(path, [np.zeros((2, 1, 3, 9, 8), np.float32)])[0].shape == (2, 1, 5)


def test_a_second_file_that_is_missing_or_short_is_named(tmp_path):
    path, data = saved_in_two_files(tmp_path), tmp_path / "net.data"
    data.write_bytes(data.read_bytes()[:100])
    with pytest.raises(BadInput, match="second file"):
        import_graph(path)
    data.unlink()
    with pytest.raises(BadInput, match=r"must lie beside it .*net\.data"):
        import_graph(path)


def test_weights_are_not_read_from_outside_the_models_folder(tmp_path):
    model = onnx.load(saved_in_two_files(tmp_path), load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = "../net.data"
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/net.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(BadInput, match="second file"):
        import_graph(tmp_path / "inner/net.onnx")


def test_a_refusal_names_the_node_that_is_the_cause_and_no_other():
    net = Net()
    x = net.Det(net.Relu(net.input(1, 3, 3)), name="head/volume")
    with pytest.raises(BadInput) as refusal:
        graph_of(net.model(net.Asin(net.Reshape(x, net.Shape(x)))))
    assert str(refusal.value) == "its node 'head/volume' (Det) cannot be imported: this operator is not supported"


def test_a_node_that_no_output_needs_is_not_refused():
    net = Net()
    x = net.input(1, 3, 3)
    net.Neg(net.Det(x))
    imported(net.model(net.Relu(x)))


@pytest.mark.parametrize(
    ("shape", "fixed"), [(("N", 4, 2), (1, 4, 2)), ((None, 4, 2), (1, 4, 2)), ((4, "batch_size", 2), (4, 1, 2))]
)
def test_an_open_batch_size_is_one(shape, fixed):
    net = Net()
    assert imported(net.model(net.Relu(net.input(*shape)))).inputs[0].shape == fixed


@pytest.mark.parametrize(("shape", "axis"), [(("N", "T", 2), 1), (("seq_len", 1, 2), 0), (("T", "batch", 2), 0)])
def test_any_other_open_length_is_asked_for(shape, axis):
    net = Net()
    with pytest.raises(BadInput, match=f"input 'x0' is .* axis {axis} open. Export it with a fixed length"):
        graph_of(net.model(net.Relu(net.input(*shape))))


@pytest.mark.parametrize(("opset", "message"), [(6, "export it again"), (999, "pip install -U onnx")])
def test_opsets_out_of_range(tmp_path, opset, message):
    onnx.save(small_cnn(Net(opset)), tmp_path / "net.onnx")
    with pytest.raises(BadInput, match=message):
        import_graph(tmp_path / "net.onnx")


def test_the_erfc_that_tf2onnx_leaves_in_a_gelu(tmp_path):
    net = Net()
    x = net.input(1, 9)
    onnx.save(net.model(net.Mul(net.Mul(0.5, x), net.Erfc(net.Mul(net.Neg(x), 0.5**0.5)))), tmp_path / "net.onnx")
    samples = np.linspace(-4, 4, 9, dtype=np.float32)[None, None]
    graph = import_graph(tmp_path / "net.onnx")
    assert [op.kind for op in graph.ops] == ["GELU"]
    np.testing.assert_allclose(run_graph(graph, [samples]), run_source(tmp_path / "net.onnx", [samples]), atol=1e-6)


def test_a_huge_constant_is_refused_before_it_is_made():
    net = Net()
    with pytest.raises(BadInput, match="the limit is"):
        graph_of(net.model(net.Add(net.input(1), net.ReduceSum(net.ConstantOfShape([1 << 20, 1 << 20])))))


def sound_models():
    yield small_cnn(Net())
    net = Net()
    x = attention(net, net.input("batch", 3, 4), 3, 4, 2)
    yield net.model(*recurrent(net, "LSTM", recurrent(net, "GRU", x, 4, 2)[1], 2, 2, "bidirectional")[:2])
    net = Net()
    x = net.DequantizeLinear(net.QuantizeLinear(net.input(1, 2, 4, 4), 0.1, np.uint8(9)), 0.1, np.uint8(9))
    weights = net.DequantizeLinear(np.ones((2, 2, 2, 2), np.int8), [0.1, 0.2], axis=1)
    x = net.DequantizeLinear(net.QuantizeLinear(net.ConvTranspose(x, weights, strides=[2, 2]), 0.1), 0.1)
    x = net.AveragePool(net.Resize(x, "", [1.0, 1.0, 2.0, 1.5]), kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 1])
    x = net.Tile(net.Pad(net.DepthToSpace(net.Concat(x, x, axis=1), blocksize=2), [0, 0, 1, 2] * 2), [1, 2, 1, 1])
    yield net.model(
        net.ArgMax(net.Einsum(net.Gather(x, [0, 3, 1], axis=2), net.weights(3, 2), equation="bchw,hk->bkcw"))
    )


def damaged(model, random):
    """Half the time the bytes are damaged, and else one field, which leaves a file that still parses."""
    data = bytearray(model.SerializeToString())
    if random.random() < 0.5:
        for place in random.integers(len(data), size=random.integers(1, 4)):
            data[place] = random.integers(256)
        return bytes(data[: random.integers(len(data))] if random.random() < 0.1 else data)
    model = onnx.load_model_from_string(bytes(data))
    nodes, awkward = model.graph.node, int(random.choice(AWKWARD))

    def any_of(items):
        return items[random.integers(len(items))]

    node = any_of(nodes)
    match random.integers(6):
        case 0:
            node.op_type = any_of(nodes).op_type
        case 1:
            node.input[random.integers(len(node.input))] = any_of(["", *any_of(nodes).input])
        case 2 | 3 if node.attribute:
            attribute = any_of(node.attribute)
            if attribute.ints:
                attribute.ints[random.integers(len(attribute.ints))] = awkward
            else:
                attribute.i = awkward
        case 4:
            any_of(model.graph.input[0].type.tensor_type.shape.dim).dim_value = awkward
        case _:
            tensor = any_of(model.graph.initializer)
            values = onnx.numpy_helper.to_array(tensor).copy()
            values.flat[random.integers(values.size)] = np.array(awkward).astype(values.dtype)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return model.SerializeToString()


@pytest.mark.parametrize("number", range(3))
def test_damaged_files_give_a_message_or_a_model(tmp_path, number):
    model, random, path = list(sound_models())[number], np.random.default_rng(number), tmp_path / "net.onnx"
    imported(model, tolerance=0.05)
    for _ in range(300):
        path.write_bytes(damaged(model, random))
        with contextlib.suppress(BadInput):
            read_model(write_model(import_graph(path, channels_last=bool(number % 2))))


def test_models_from_pytorch(shared):
    paths = sorted((shared / "models/onnx").glob("*.onnx"))
    assert paths
    for path in paths:
        samples = np.load(path.with_suffix(".npz"))
        (found,) = run_graph(import_graph(path), [samples["x"]])
        np.testing.assert_allclose(found.reshape(samples["y"].shape), samples["y"], 0, 1e-4, err_msg=path.name)
