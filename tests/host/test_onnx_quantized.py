"""QDQ models, as onnxruntime's quantizer writes them, become integer graphs."""

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from nnbake.common.errors import BadInput
from nnbake.importers.onnx import graph_of
from nnbake.importers.onnx.ends import input_shape
from support.onnx_models import imported, kinds
from synthetic.onnx_nets import Net, attention

A_FEW_STEPS = 0.03  # of the largest output


class Noise(CalibrationDataReader):
    def __init__(self, model):
        random, (entry,) = np.random.default_rng(0), model.graph.input
        self.feeds = ({entry.name: random.normal(size=input_shape(entry)).astype(np.float32)} for _ in range(8))

    def get_next(self):
        return next(self.feeds, None)


def quantized(model, folder, **settings):
    onnx.save(onnx.shape_inference.infer_shapes(model), folder / "float.onnx")
    quantize_static(folder / "float.onnx", folder / "qdq.onnx", Noise(model), **settings)
    return onnx.load(folder / "qdq.onnx")


def encoder_and_decoder():
    net = Net(opset=21)
    x = net.Relu(net.conv(net.input("batch", 3, 8, 8), 3, 4, 3, 3, pads=[1] * 4, strides=[2, 2]))
    x = net.Add(x, net.Sigmoid(net.conv(x, 4, 4, 3, 3, pads=[1] * 4, group=4)))
    small = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.Concat(x, net.ConvTranspose(small, net.weights(4, 8, 2, 2), strides=[2, 2]), axis=1)
    x = net.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2])
    x = net.Reshape(net.linear(net.Flatten(x), 48, 12), [1, 3, 4])
    return net.model(net.Flatten(net.conv(x, 3, 2, 2)))


def float_layers(graph):
    return [op.kind for op in graph.ops if op.outputs[0].dtype == "float32" and op.kind != "DEQUANTIZE"]


@pytest.mark.parametrize(
    ("settings", "dtype"),
    [
        ({}, "int8"),
        ({"activation_type": QuantType.QUInt8, "per_channel": True}, "int8"),
        ({"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8}, "uint8"),
        ({"extra_options": {"ActivationSymmetric": True, "AddQDQPairToWeight": True}}, "int8"),
        ({"activation_type": QuantType.QInt16, "extra_options": {"ActivationSymmetric": True}}, "int16"),
    ],
)
def test_every_layer_is_integer(tmp_path, settings, dtype):
    graph = imported(quantized(encoder_and_decoder(), tmp_path, **settings), tolerance=A_FEW_STEPS)
    assert {op.outputs[0].dtype for op in graph.ops[:-1]} == {dtype}
    assert (graph.ops[0].kind, graph.ops[-1].kind) == ("QUANTIZE", "DEQUANTIZE")


def test_layers_without_an_integer_form_stay_float_between_the_others(tmp_path):
    net = Net()
    graph = imported(
        quantized(net.model(attention(net, net.input(1, 5, 8), 5, 8, 2, mask=-5.0)), tmp_path), tolerance=0.1
    )
    assert "RSQRT" in float_layers(graph) and "FULLY_CONNECTED" not in float_layers(graph)


def rounded(net, x, scale, zero_point=np.int8(0), **axis):  # noqa: B008
    return net.DequantizeLinear(net.QuantizeLinear(x, scale, zero_point, **axis), scale, zero_point, **axis)


def test_a_batch_norm_goes_into_the_scales_of_weights_that_were_trained_quantized():
    net = Net()
    weights = rounded(net, net.weights(4, 2, 3), [0.01, 0.02, 0.015, 0.03], np.zeros(4, np.int8), axis=0)
    x = net.Relu(net.batch_norm(net.Conv(rounded(net, net.input(1, 2, 9), 0.03), weights), 4))
    graph = imported(net.model(rounded(net, x, 0.02)), channels_last=True, tolerance=0.02)
    assert kinds(graph) == ["QUANTIZE", "CONV_2D", "DEQUANTIZE"]


def test_weights_with_a_zero_point_for_each_channel_are_not_rounded_again():
    net = Net()
    weights = net.DequantizeLinear(np.array([[0, 255], [7, 200]], np.uint8), [0.01, 0.02], np.array([3, 90], np.uint8))
    graph = imported(net.model(rounded(net, net.MatMul(rounded(net, net.input(1, 2), 0.03), weights), 0.05)))
    assert float_layers(graph) == ["FULLY_CONNECTED"]


def test_a_sigmoid_with_small_outputs_keeps_the_files_fine_steps():
    net = Net()
    small = net.Sigmoid(rounded(net, net.Sub(net.input(1, 50), 7.0), 0.1))
    assert "LOGISTIC" in float_layers(imported(net.model(rounded(net, small, 1e-4)), tolerance=1.5e-4))


def test_uint8_inputs_and_outputs_keep_their_type():
    net = Net()
    x = net.Transpose(net.input(1, 6, 2, dtype=onnx.TensorProto.UINT8), perm=[0, 2, 1])
    x = net.Conv(net.DequantizeLinear(x, 0.5, np.uint8(2)), rounded(net, net.weights(3, 2, 2), 0.02))
    graph = imported(net.model(net.QuantizeLinear(x, 0.02, np.uint8(128))), tolerance=0.01)
    assert (graph.inputs[0].dtype, graph.outputs[0].dtype, float_layers(graph)) == ("uint8", "uint8", [])


def test_the_other_quantized_format_is_refused_with_advice(tmp_path):
    with pytest.raises(BadInput, match=r"\(QLinearConv\) cannot be imported: .* QuantFormat.QDQ"):
        graph_of(quantized(encoder_and_decoder(), tmp_path, quant_format=QuantFormat.QOperator))


UNARY = "Abs Neg Exp Elu Gelu HardSwish LeakyRelu Relu Sigmoid Tanh Softmax LogSoftmax Sin Floor GlobalMaxPool ArgMax"
LAYERS = {
    **{kind: lambda net, x, kind=kind: getattr(net, kind)(x) for kind in UNARY.split()},
    **{kind: lambda net, x, kind=kind: getattr(net, kind)(x, x) for kind in ("Sub", "Mul", "Max", "PRelu", "MatMul")},
    "Sqrt": lambda net, x: net.Sqrt(net.Abs(x)),
    "Pow": lambda net, x: net.Pow(x, 2.0),
    "Clip": lambda net, x: net.Clip(x, -1.0, 1.0),
    "ReLU6": lambda net, x: net.Clip(x, 0.0, 6.0),
    "Unit": lambda net, x: net.HardSigmoid(x, alpha=1.0, beta=0.0),
    "Sum": lambda net, x: net.ReduceSum(x, [1]),
    "Min": lambda net, x: net.ReduceMin(x, [1]),
    "Tile": lambda net, x: net.Tile(x, [1, 1, 2, 1]),
    "Reverse": lambda net, x: net.Slice(x, [-1], [-9], [2], [-2]),
    "Pad": lambda net, x: net.Pad(x, [0, 0, 1, 1] * 2, 0.5),
    "Mirror": lambda net, x: net.Pad(x, [0, 0, 1, 1] * 2, mode="reflect"),
    "Gather": lambda net, x: net.Gather(x, [0, 3, 1], axis=2),
    "Linear": lambda net, x: net.Resize(x, "", [1.0, 1.0, 2.0, 2.0], mode="linear"),
    "Nearest": lambda net, x: net.Resize(x, "", [1.0, 1.0, 2.0, 2.0]),
    "Shuffle": lambda net, x: net.DepthToSpace(x, blocksize=2),
    "Unshuffle": lambda net, x: net.SpaceToDepth(x, blocksize=2),
}


@pytest.mark.parametrize("zero_point", [np.int8(-3), np.uint8(120), np.int16(0)], ids=lambda x: x.dtype.name)
@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_is_integer_only_where_litert_runs_it(layer, zero_point):
    net = Net(opset=21)
    scale = 0.03 if zero_point.itemsize == 1 else 0.0003
    offset = np.uint8(zero_point.dtype == np.uint8)  # A zero point in the weights keeps the graph uint8.
    weights = net.DequantizeLinear(np.eye(4, dtype=np.uint8) * 64 + offset, 1 / 64, offset)
    x = rounded(net, net.MatMul(rounded(net, net.input(1, 4, 4, 4), scale, zero_point), weights), scale, zero_point)
    y = LAYERS[layer](net, x)
    imported(net.model(y if layer == "ArgMax" else rounded(net, y, scale, zero_point)), tolerance=0.05)
