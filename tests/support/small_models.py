"""A model that compiles and runs in no time, for tests of what surrounds the compiler."""

import numpy as np
import pytest

from nnbake.ir import Quantization
from nnbake.tflite import write_model
from synthetic import Builder


def save_small_cnn(path, seed=0):
    b = Builder(seed)
    x = b.conv(b.input((1, 6, 6, 2)), 4, activation="relu")
    b.dense(b.reshape(x, (1, x.size)), 7)
    path.write_bytes(write_model(b.graph()))
    return path


def biased_dense(share, depth=1):
    """Dense layers whose last gives -128 until a sum passes this share of its bound, and 127 soon after."""
    b = Builder(0)
    x = b.input((1, 512), quantization=Quantization.of(1))
    for _ in range(depth - 1):
        x = b.dense(x, 256)
    weights = b.constant(b.rng.choice([-127, 127], (4, x.size)), "int8", Quantization.of(1))
    bound = 127 * 127 * x.size
    offsets = x.zero_point * weights.values.sum(axis=1) - round(share * bound)
    bias = b.constant(offsets, "int32", Quantization.of(x.scale))
    b.op("FULLY_CONNECTED", x, weights, bias, quantization=Quantization.of(x.scale * bound / 8000, -128))
    return write_model(b.graph())


def save_as_c_array(path, data, name="model"):
    """As `xxd -i` does."""
    path.write_text(f"unsigned char {name}[] = {{{', '.join(map(hex, data))}}};\n")
    return path


def save_small_onnx(path, seed=0, weight_file=None):
    """A convolution from (1, 2, 5, 4) to (1, 3, 3, 2). This skips the test without the onnx extra."""
    onnx = pytest.importorskip("onnx")
    weights = np.random.default_rng(seed).normal(size=(3, 2, 3, 3)).astype(np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> net (float[1, 2, 5, 4] x) => (float[1, 3, 3, 2] y) {y = Conv(x, w)}'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    if weight_file:
        path.with_name(weight_file).unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=bool(weight_file), location=weight_file, size_threshold=0)
    return path
