"""Synthetic models for commands.py. Each is named for the one thing in it that grows with the size."""

from pathlib import Path

import numpy as np

from nnbake.common.files import write_files
from nnbake.ir import Graph
from nnbake.tflite import write_model
from synthetic import Builder, in_float
from synthetic.large import SHAPES
from synthetic.onnx_nets import Net, attention, recurrent

_CALIBRATION_SAMPLES = 200


def write_tflite_models(folder: Path, scale: int) -> None:
    graphs = {
        "layers.tflite": _separable_network(16 * scale),
        "float_layers.tflite": in_float(_separable_network(16 * scale)),
        "conv_steps.tflite": _sequence_network(100 * scale),
        "lstm_steps.tflite": _lstm_network(100 * scale),
        "sensor.tflite": _dense_network((1, 50, 3), 16),  # This one stays as it is, while its samples grow.
    }
    graphs |= {f"{shape.__name__}.tflite": shape(100 * scale) for shape in SHAPES}
    weights = write_model(_dense_network((1, 500), 140 * scale))
    write_files(folder, {name: write_model(graph) for name, graph in graphs.items()} | {"weights.h": _c_array(weights)})


def write_onnx_models(folder: Path, scale: int) -> None:
    """Beside each NAME.onnx go its samples, as NAME.npy."""

    def save(name: str, net: Net, output: str, samples: int = _CALIBRATION_SAMPLES) -> None:
        (folder / f"{name}.onnx").write_bytes(net.model(output).SerializeToString())
        shape = [axis.dim_value for axis in net.inputs[0].type.tensor_type.shape.dim[1:]]
        np.save(folder / f"{name}.npy", net.random.normal(size=(samples, *shape)).astype(np.float32))

    for name, blocks, samples in (("layers", 5 * scale, 1), ("samples", 5, scale)):
        net = Net()
        x = net.conv(net.input("batch", 3, 16, 16), 3, 16, 3, 3)
        for _ in range(blocks):
            inner = net.Relu(net.batch_norm(net.conv(x, 16, 16, 3, 3, pads=[1] * 4), 16))
            x = net.Add(x, net.conv(inner, 16, 16, 1, 1))
        save(name, net, net.linear(net.Flatten(x), 16 * 14 * 14, 10), samples * _CALIBRATION_SAMPLES)

    net = Net()
    hidden = net.Relu(net.linear(net.input("batch", 1000), 1000, 250 * scale))
    save("weights", net, net.linear(hidden, 250 * scale, 10))

    for kind in ("GRU", "LSTM"):
        net = Net()
        steps = net.Transpose(net.input("batch", 60 * scale, 6), perm=[1, 0, 2])
        last_state = recurrent(net, kind, steps, 6, 24)[1]
        save(f"{kind.lower()}_steps", net, net.linear(net.Squeeze(last_state, [0]), 24, 4))

    net = Net()
    x = net.input("batch", 16, 32)
    for _ in range(2 * scale):
        x = attention(net, x, 16, 32, heads=4)
    save("attention_layers", net, x)


def write_keras_models(folder: Path, scale: int) -> None:
    """Beside each NAME.keras go its samples, as NAME.keras.npy."""
    from nnbake.importers.keras.framework import keras

    keras.utils.set_random_seed(0)
    layers = keras.layers
    blocks = []
    for _ in range(5 * scale):
        blocks += [layers.Conv1D(16, 3, padding="same"), layers.BatchNormalization(), layers.ReLU()]
    models = {
        "layers": [keras.Input((20, 6)), *blocks, layers.Flatten()],
        "gru_steps": [keras.Input((30 * scale, 6)), layers.GRU(24)],
    }
    for name, stack in models.items():
        keras.Sequential([*stack, layers.Dense(4)]).save(folder / f"{name}.keras")
        samples = np.random.default_rng(0).normal(size=(_CALIBRATION_SAMPLES, *stack[0].shape[1:]))
        np.save(folder / f"{name}.keras.npy", samples)


def _separable_network(layers: int) -> Graph:
    b = Builder(0)
    x = b.input((1, 4, 4, 32), "int8")
    for _ in range(layers // 2):
        x = b.conv(b.depthwise(x, 3, 1, "same"), 32, 1, activation="relu")
    return b.graph(b.softmax(b.dense(b.mean(x), 4)))


def _sequence_network(steps: int) -> Graph:
    b = Builder(0)
    x = b.input((1, steps, 1, 6), "int8")
    for stride in (1, 2, 1, 2):
        x = b.conv(x, 16, (5, 1), (stride, 1), activation="relu")
    return b.graph(b.dense(b.mean(x), 4))


def _lstm_network(steps: int) -> Graph:
    b = Builder(0)
    return b.graph(b.dense(b.last_step(b.lstm(b.input((1, steps, 6), "int8"), 24)), 4))


def _dense_network(shape: tuple[int, ...], units: int) -> Graph:
    b = Builder(0)
    return b.graph(b.dense(b.dense(b.input(shape, "int8"), units), 2))


def _c_array(data: bytes) -> str:
    """This is the layout that `xxd -i` writes."""
    lines = (", ".join(f"{byte:#04x}" for byte in data[start : start + 12]) for start in range(0, len(data), 12))
    return "unsigned char model[] = {\n  " + ",\n  ".join(lines) + "\n};\n"
