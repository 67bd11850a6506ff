"""Imported ONNX models compute what onnxruntime does, with the operators that are fast here and few transposes."""

import math

import numpy as np
import onnx
import pytest

from nnbake.ir import STATE_KEY, Activation, Fused
from nnbake.ir.ops.lstm import LSTM
from nnbake.quantize import quantize
from nnbake.reference import run_reference
from nnbake.tflite import write_model
from support.onnx_models import imported, kinds
from synthetic.onnx_nets import Net, attention, recurrent, small_cnn


def test_a_cnn_is_channels_last_inside_with_its_batch_norm_and_activations_folded():
    layers = ["CONV_2D", "DEPTHWISE_CONV_2D", "ADD", "MAX_POOL_2D", "FULLY_CONNECTED", "SOFTMAX"]
    model = small_cnn(Net())
    graph = imported(model)
    assert (kinds(graph), graph.inputs[0].shape) == (["TRANSPOSE", *layers], (1, 3, 9, 8))
    graph = imported(model, channels_last=True)
    assert (kinds(graph), graph.inputs[0].shape) == (layers, (1, 9, 8, 3))
    assert [Fused.of(op).activation for op in graph.ops[:3]] == [Activation.RELU, Activation.NONE, Activation.RELU6]


def test_tensors_are_named_after_the_users_nodes_inputs_and_outputs():
    net = Net()
    graph = imported(net.model(net.Sigmoid(net.Tanh(net.conv(net.input(1, 1, 5), 1, 1, 3, name="stem"), name="act"))))
    assert [op.outputs[0].name for op in graph.ops if op.kind in ("CONV_2D", "TANH")] == ["stem", "act"]
    assert [tensor.name for tensor in graph.inputs + graph.outputs] == ["x0", "sigmoid2:0"]


def test_channels_last_moves_only_the_ends_that_have_channels_first():
    net = Net()
    first = net.conv(net.Mul(net.input(1, 2, 5, 6), 0.5), 2, 3, 1, 1)
    last = net.conv(net.Transpose(net.input(1, 5, 6, 2), perm=[0, 3, 1, 2]), 2, 3, 1, 1)
    sequence = net.Tanh(net.input(1, 7, 4))
    graph = imported(net.model(net.Relu(first), net.Transpose(last, perm=[0, 2, 3, 1]), sequence), channels_last=True)
    assert [x.shape for x in graph.inputs] == [(1, 5, 6, 2), (1, 5, 6, 2), (1, 7, 4)]
    assert [y.shape for y in graph.outputs] == [(1, 5, 6, 3), (1, 5, 6, 3), (1, 7, 4)]
    assert "TRANSPOSE" not in kinds(graph)


def test_an_output_may_be_an_input_or_another_output():
    net = Net()
    x = net.input(1, 3)
    y = net.Relu(x)
    graph = imported(net.model(net.Identity(x), y, net.Identity(y)))
    assert len({*graph.inputs, *graph.outputs}) == 4


def test_transposes_that_reorder_channels_go_into_weights():
    net = Net()
    x = net.Reshape(net.Tanh(net.linear(net.input(1, 5), 5, 48)), [1, 4, 3, 4])
    x = net.DepthToSpace(net.conv(x, 4, 24, 1, 1), blocksize=2, mode="CRD")
    shuffled = net.Reshape(net.Transpose(net.Reshape(x, [1, 2, 3, 6, 8]), perm=[0, 2, 1, 3, 4]), [1, 6, 6, 8])
    assert "TRANSPOSE" not in kinds(imported(net.model(net.conv(shuffled, 6, 2, 1, 1)), channels_last=True))


@pytest.mark.parametrize("seed", range(60))
def test_windows_with_any_padding(seed):
    net = Net(opset=19, seed=seed)
    rank = 1 + seed % 2

    def each(low, high):
        return net.random.integers(low, high, rank).tolist()

    taps, strides, dilations, ceil_mode = each(1, 5), each(1, 4), each(1, 3), seed // 2 % 2
    pads, groups = each(0, taps) + each(0, taps), int(net.random.choice([1, 2, 4]))
    x, window = net.input(1, 4, *each(8, 13)), {"strides": strides, "pads": pads}
    pool = window | {"kernel_shape": taps, "ceil_mode": ceil_mode}
    filters = {"dilations": dilations, "group": groups, **window}
    outputs = [
        net.conv(x, 4, 8, *taps, **filters),
        net.ConvTranspose(x, net.weights(4, 2, *taps), output_padding=each(0, strides), **filters),
        net.MaxPool(x, **pool),
        net.AveragePool(x, **pool),
        net.AveragePool(x, count_include_pad=1, **pool),
    ]
    assert "TRANSPOSE" not in kinds(imported(net.model(*outputs), channels_last=True))


@pytest.mark.parametrize("seed", range(150))
def test_any_chain_of_views_and_operators(seed):
    net = Net(seed=seed)
    random, shape = net.random, [2, 3, 4, 1]
    x = net.input(*shape)
    for _ in range(8):
        axis, before = int(random.integers(len(shape))), (x, list(shape))
        if random.random() < 0.7:
            order = random.permutation(len(shape)).tolist()
            x, shape = net.Transpose(x, perm=order), [shape[place] for place in order]
        if random.random() < 0.5:
            rest, shape = math.prod(shape), []
            for _ in range(random.integers(4)):
                shape.append(int(random.choice([n for n in range(1, rest + 1) if rest % n == 0])))
                rest //= shape[-1]
            shape.append(rest)
            x, axis = net.Reshape(x, shape), axis % len(shape)
        match random.integers(9):
            case 0:
                x = net.Sub(net.weights(*[n if random.random() < 0.5 else 1 for n in shape]), x)
            case 1:
                x = net.Add(x, net.Reshape(net.Tanh(before[0]), shape))
            case 2:
                x, shape[-1] = net.MatMul(x, net.weights(4, shape[-1]).T), 4
            case 3:
                x = net.Sub(x, net.ReduceMean(x, axes=[axis]))
            case 4:
                x = net.Softmax(x, axis=axis)
            case 5 if math.prod(shape) < 100:
                x, shape[axis] = net.Concat(x, net.Neg(x), axis=axis), 2 * shape[axis]
            case 6:
                x, shape[axis] = net.Slice(x, [-1], [-999], [axis], [-2]), (shape[axis] + 1) // 2
            case 7:
                both = net.Concat(net.Tanh(x), x, axis=axis)
                x = net.Slice(both, [shape[axis]], [999], [axis])
    imported(net.model(x))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("rule", ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners"])
def test_resizing(mode, rule):
    net = Net()
    settings = {"mode": mode, "coordinate_transformation_mode": rule, "nearest_mode": "floor"}
    x, signal = net.conv(net.input(1, 2, 5, 6), 2, 3, 1, 1), net.input(1, 3, 7)
    scaled = [net.Resize(x, "", [1.0, 1.0, *scales], **settings) for scales in ((2, 2), (0.5, 1.7))]
    sized = [net.Resize(x, "", "", [1, 3, 7, 4], **settings), net.Resize(signal, "", "", [1, 3, 21], **settings)]
    imported(net.model(*scaled, *sized))
    if (mode == "linear") != (rule == "asymmetric"):  # These are the forms that PyTorch writes.
        assert kinds(imported(net.model(scaled[0]), channels_last=True))[-1].startswith("RESIZE")


def test_stacked_bidirectional_lstms_are_fused_and_forget_their_state():
    net = Net()
    x = net.Transpose(net.input("batch", 6, 3), perm=[1, 0, 2])
    zeros = net.ConstantOfShape(net.Concat([2], net.Slice(net.Shape(x), [1], [2]), [4], axis=0))
    sequence, _, _ = recurrent(net, "LSTM", x, 3, 4, "bidirectional", initial=[zeros, zeros])
    both = net.Reshape(net.Transpose(sequence, perm=[0, 2, 1, 3]), [0, 0, -1])
    _, last, _ = recurrent(net, "LSTM", both, 8, 5, "bidirectional")
    graph = imported(net.model(net.linear(net.Gather(last, -1), 5, 2)))
    assert kinds(graph).count(LSTM) == 3  # Nothing reads the second layer's forward pass.
    assert "TRANSPOSE" not in kinds(graph)
    assert graph.metadata[STATE_KEY] == b"reset"


def test_the_quantizers_report_does_not_blame_the_next_layer_for_a_gru():
    net = Net()
    _, last = recurrent(net, "GRU", net.Transpose(net.input("batch", 6, 3), perm=[1, 0, 2]), 3, 4, name="memory")
    graph = imported(net.model(net.linear(net.Gather(last, -1), 4, 2)))
    rows = quantize(graph, np.random.default_rng(0).normal(size=(50, 6, 3))).report.layers
    assert [row.kind for row in rows[:3]] == ["Input", "unrolled steps", "FULLY_CONNECTED"]
    assert rows[1].name.startswith("memory")


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("kind", "attributes"), [("LSTM", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("RNN", {})]
)
def test_recurrent_layers_with_their_state_as_inputs_and_outputs(kind, attributes, direction):
    net = Net()
    x, passes = net.input(4, 1, 3), 2 if direction == "bidirectional" else 1
    initial = [net.input(passes, 1, 5) for _ in range(2 if kind == "LSTM" else 1)]
    imported(net.model(*recurrent(net, kind, x, 3, 5, direction, initial=initial, **attributes)))


def test_the_last_step_of_a_gru_does_not_keep_the_others():
    net = Net()
    sequence, _ = recurrent(net, "GRU", net.input(6, 1, 3), 3, 4, linear_before_reset=1)
    assert "PACK" not in kinds(imported(net.model(net.Gather(net.Squeeze(sequence, [1]), -1))))


def test_attention_has_a_finite_mask_and_no_guard_against_nan():
    net = Net()
    graph = imported(net.model(attention(net, net.input("batch", 5, 8), 5, 8, 2)))
    assert kinds(graph).count("BATCH_MATMUL") == 2
    assert all(tensor.dtype != "bool" for tensor in graph.tensors())
    assert all(np.isfinite(tensor.values).all() for tensor in graph.tensors() if tensor.constant)


def gelu_gate(net, x):
    return net.Add(net.Erf(net.Div(x, math.sqrt(2))), 1.0)


@pytest.mark.parametrize(
    ("kind", "function"),
    [
        ("GELU", lambda net, x: net.Mul(net.Mul(x, gelu_gate(net, x)), 0.5)),
        ("GELU", lambda net, x: net.Mul(net.Mul(0.5, x), gelu_gate(net, x))),
        ("GELU", lambda net, x: net.Mul(x, net.Mul(0.5, gelu_gate(net, x)))),
        ("HARD_SWISH", lambda net, x: net.Mul(x, net.HardSigmoid(x, alpha=1 / 6))),
        ("HARD_SWISH", lambda net, x: net.Mul(net.Mul(x, net.Clip(net.Add(x, 3.0), 0.0, 6.0)), 1 / 6)),
    ],
)
def test_activations_that_older_opsets_spell_out_are_one_operator(kind, function):
    net = Net(opset=11)
    assert kinds(imported(net.model(function(net, net.Mul(net.input(1, 40), 3.0))))) == ["MUL", kind]


def test_what_only_resembles_an_activation_is_left_as_it_is():
    net = Net(opset=11)
    x, y = net.input(1, 40), net.input(1, 40)
    outputs = net.Mul(y, gelu_gate(net, x)), net.Mul(x, net.HardSigmoid(x)), net.Mul(net.Mul(x, y), gelu_gate(net, x))
    assert not {"GELU", "HARD_SWISH"} & set(kinds(imported(net.model(*outputs))))


def test_an_embedding_takes_its_indices_when_the_model_runs():
    net = Net()
    rows = net.Gather(net.weights(5, 4), net.input("batch", 6, dtype=onnx.TensorProto.INT64))
    graph = imported(net.model(net.GlobalMaxPool(net.conv(net.Transpose(rows, perm=[0, 2, 1]), 4, 3, 2))))
    assert kinds(graph) == ["CAST", "FLOOR_MOD", "GATHER", "CONV_2D", "REDUCE_MAX"]


def test_a_negative_index_counts_from_the_end_when_the_model_runs():
    net = Net()
    graph = imported(net.model(net.Gather(net.weights(5, 4), net.input(1, 2, dtype=onnx.TensorProto.INT64))))
    ((rows,),) = (run.outputs for run in run_reference(write_model(graph), [[np.array([[-1, -5]])]]))
    np.testing.assert_array_equal(rows[0], graph.ops[-1].inputs[0].values[[4, 0]])


def test_the_embedding_that_tf2onnx_writes_for_keras_3():
    net = Net()
    ids = net.input(1, 6, dtype=onnx.TensorProto.INT64)
    negative = net.Less(net.Cast(ids, to=onnx.TensorProto.FLOAT), 0.0)
    wrapped = net.Mul(net.Cast(negative, to=onnx.TensorProto.INT64), net.Add(ids, 5))
    plain = net.Mul(ids, net.Cast(net.Not(negative), to=onnx.TensorProto.INT64))
    assert kinds(imported(net.model(net.Gather(net.weights(5, 4), net.Add(wrapped, plain)))))[-2:] == [
        "FLOOR_MOD",
        "GATHER",
    ]


def test_the_reversal_and_the_upsampling_that_tf2onnx_writes():
    net = Net()
    x = net.Transpose(net.conv(net.input(1, 2, 5), 2, 3, 1), perm=[0, 2, 1])
    x = net.ReverseSequence(x, [5], batch_axis=0, time_axis=1)
    x = net.Reshape(net.Tile(net.Unsqueeze(x, [2]), [1, 1, 2, 1]), [1, 10, 3])
    assert kinds(imported(net.model(x), channels_last=True)) == ["CONV_2D", "REVERSE_V2", "TILE"]


def test_parts_of_a_sequence_are_slices():
    net = Net()
    x = net.input(2, 7)
    splits = (
        net.SplitToSequence(x, 3, axis=1),
        net.SplitToSequence(x, [2, 5], axis=-1),
        net.SplitToSequence(x, keepdims=0),
    )
    parts = [net.SequenceAt(split, position) for split in splits for position in (0, -1)]
    assert kinds(imported(net.model(*parts))) == ["SLICE"] * 6


def test_loops_branches_and_functions_are_written_out_with_their_weights_once():
    net, body, inner = Net(), Net(), Net()
    x = net.input(4, 3)
    for dtype in (onnx.TensorProto.INT64, onnx.TensorProto.BOOL):
        body.input(dtype=dtype)
    body.input(1, 3)
    for entry, name in zip(body.inputs, ("step", "going", "state"), strict=True):
        entry.name = name
    weights = net.constant(net.weights(3, 3))
    state = body.Leak(body.Add(body.MatMul("state", weights), body.Gather(x, "step")), slope=0.3, domain="own")
    steps = body.graph(body.Identity("going"), state, body.Neg(state))
    last, history = net.Loop(4, True, np.ones((1, 3)), body=steps, outputs=2)
    branches = {f"{name}_branch": Net() for name in ("then", "else")}
    branches = {
        name: branch.graph(branch.Abs(last) if "then" in name else branch.Neg(last))
        for name, branch in branches.items()
    }
    model = net.model(history, net.If(net.Equal(net.Size(x), 5), **branches))
    leaked = inner.LeakyRelu("given")
    inner.nodes[0].attribute.append(onnx.helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    inner.nodes[0].attribute[0].ref_attr_name = "slope"
    function = onnx.helper.make_function("own", "Leak", ["given"], [leaked], inner.nodes, model.opset_import, ["slope"])
    model.functions.append(function)
    model.opset_import.append(onnx.helper.make_opsetid("own", 1))
    layers = [op for op in imported(model).ops if op.kind == "FULLY_CONNECTED"]
    assert (len(layers), len({op.inputs[1] for op in layers})) == (3, 1)  # The first product is of constants.
