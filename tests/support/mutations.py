"""Damaged copies of synthetic models, for fuzzing."""

from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nnbake.ir import Quantization
from nnbake.ir.ops.lstm import CELL
from nnbake.tflite import write_model
from support.model_files import packed, signed, unpacked
from synthetic import Builder

AWKWARD = (0, 1, -1, 2, 3, 5, 9, 127, 255, 1000, 2**15, 2**31 - 1, -(2**31))
SCALES = (0, np.nan, np.inf, -1, 1e-45, 1e-20, 1e-7, 1e-3, 0.5, 40, 1e9, 3e38)


def sound_models():
    """Between them, small as they are, they use most kinds of operator."""
    b = Builder(0)
    x = b.conv(b.pad(b.quantize(b.input((1, 6, 6, 2), "float32")), [(0, 0), (1, 0), (1, 0), (0, 0)]), 4, stride=2)
    x = b.add(b.op("HARD_SWISH", b.depthwise(x)), x)
    b.dequantize(b.softmax(b.dense(b.mean(b.pool(b.transpose_conv(x, 2))), 3)))
    yield write_model(b.graph())

    b = Builder(1)
    x = b.op("TRANSPOSE", b.reshape(b.input((1, 12)), (1, 4, 3)), b.constant([0, 2, 1]))
    left, right = b.split(b.last_step(b.lstm(x, 4)), 2)
    x = b.svdf(b.concatenate([b.arithmetic("MUL", b.logistic(left), right), left]), 3, 2)
    b.op("ARG_MAX", x, b.constant(1), dtype="int32")
    yield write_model(replace(b.graph(), signature="serving_default"))

    b = Builder(2)
    x = b.input((1, 2, 3, 2), "int16")
    x = b.op("RESIZE_BILINEAR", b.op("LEAKY_RELU", b.conv(x, 2), alpha=0.1), b.constant([3, 4]))
    x = b.arithmetic("SUB", b.tanh(x), b.op("REDUCE_MAX", x, b.constant([1]), keep_dims=True))
    b.quantize(b.softmax(b.op("RESIZE_NEAREST_NEIGHBOR", x, b.constant([4, 4]))))
    yield write_model(b.graph())

    b = Builder(3)
    x = b.conv(b.input((1, 2, 3, 2), "uint8"), 4)
    x = b.quantize(b.op("CONCATENATION", x, b.logistic(x), axis=1))
    x = b.op("SQUARED_DIFFERENCE", b.matmul(x, x, transpose_right=True), b.input((3,)), quantization=b.fit([30]))
    x = b.op(
        "DIV",
        b.op("L2_NORMALIZATION", x, quantization=Quantization.of(1 / 128)),
        b.constant([3, 4, 5], "int8", Quantization.of(0.5)),
    )
    x = b.op("SELECT", b.op("LESS", x, x, dtype="bool"), x, x, dtype="int8", quantization=x.quantization)
    x = b.op("GATHER", x, b.op("ARG_MAX", b.input((2, 3)), b.constant(1), dtype="int32"), axis=1)
    b.op("LOG_SOFTMAX", x, quantization=Quantization.of(1 / 16, 127))
    yield write_model(b.graph())


def with_changed_bytes(data, rng):
    changed = np.frombuffer(data, np.uint8).copy()
    for _ in range(rng.integers(1, 4)):
        if rng.random() < 0.5:
            changed[rng.integers(changed.size)] ^= np.uint8(1 << rng.integers(8))
        else:
            changed.view(np.int32)[rng.integers(changed.size // 4)] = rng.choice(AWKWARD)
    return changed.tobytes()


def with_a_changed_field(data, rng):
    """Still a well-formed flatbuffer, so that the damage reaches the later stages."""
    model = unpacked(data)
    graph = model.subgraphs[0]
    tensor, op = rng.choice(graph.tensors), rng.choice(graph.operators)

    def changed(vector, choices):
        vector = list(vector)
        if rng.random() < 0.2 or not vector:
            return vector[:-1] if rng.random() < 0.5 else [*vector, rng.choice(choices)]
        vector[rng.integers(len(vector))] = rng.choice(choices)
        return vector

    match rng.integers(9):
        case 0:
            tensor.shape = changed(tensor.shape, AWKWARD)
        case 1:
            tensor.type = rng.integers(20)
        case 2 if tensor.quantization:
            tensor.quantization.scale = changed(tensor.quantization.scale, SCALES)
        case 3 if tensor.quantization:
            tensor.quantization.zeroPoint = changed(tensor.quantization.zeroPoint, AWKWARD)
        case 4:
            op.inputs = changed(op.inputs, range(-1, len(graph.tensors)))
        case 5 if op.builtinOptions and vars(op.builtinOptions):
            name = rng.choice(list(vars(op.builtinOptions)))
            value = getattr(op.builtinOptions, name)
            choices = SCALES if isinstance(value, float) else (0, 1) if isinstance(value, bool) else AWKWARD[:8]
            setattr(op.builtinOptions, name, None if value is None else type(value)(rng.choice(choices)))
        case 6 if tensor.buffer and tensor.type == schema.TensorType.INT32:
            values = model.buffers[tensor.buffer].data.view(np.int32)
            model.buffers[tensor.buffer].data = np.array(changed(values, AWKWARD), np.int32).view(np.uint8)
        case 7:
            op.opcodeIndex = rng.integers(len(model.operatorCodes))
        case _:
            tensor.quantization, tensor.isVariable = rng.choice([None, tensor.quantization]), rng.random() < 0.3
    return packed(model)


def repaired_model():
    """Reading this one rewrites it: its default signature comes second, and needs every repair."""
    other, b = Builder(3), Builder(4)
    other.tanh(other.input((1, 2)))
    b.dense(b.depthwise(b.input((1, 2, 2, 2), "int16"), 1), 2)
    recurrent = b.lstm(b.input((1, 2, 2)), 2)
    depthwise, dense, lstm = b.ops
    depthwise.inputs[1].dtype, depthwise.inputs[2].quantization = "int4", Quantization((1.0,), (0,), axis=3)
    dense.inputs[2].dtype, dense.inputs[2].data[:] = "int32", 2**31 - 1
    lstm.inputs[CELL].quantization = Quantization.of(2**-18)
    return signed({"other": other.graph(), "serving_default": b.graph(*dense.outputs, recurrent)})
