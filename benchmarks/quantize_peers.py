"""nnbake's quantizer beside TensorFlow's converter and onnxruntime's static quantizer, on the same samples.

    python benchmarks/quantize_peers.py ../shared -o build/peers

Each tool calibrates on the same samples, and is measured on others. The error is the RMS difference from float, over
how much the float output varies. All layers are int8 where the tool has them so: nnbake's mending is off.
The column `ends` is what the float model loses when only its input and its output are int8.
"""

import argparse
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization
from sklearn.datasets import load_digits

import quantize_watch
from nnbake.data.images import read_images
from nnbake.data.values import to_real, to_stored
from nnbake.importers import load_model
from nnbake.importers.keras.framework import keras, tf
from nnbake.quantize import quantize
from nnbake.quantize.error import relative_error
from nnbake.reference import run_reference
from nnbake.tflite import read_model

CALIBRATION_SAMPLES, TEST_SAMPLES = 200, 400
PICTURE_MODELS = {"mlperf_resnet_float": 1, "mlperf_vww_float": 255, "alexnet_float": 255}  # what pixels are divided by

layers = keras.layers
WATCH_NETWORKS = {
    "watch_dense": lambda: [layers.Flatten(), layers.Dense(64, "relu"), layers.Dense(32, "relu")],
    "watch_conv1d": lambda: [layers.Conv1D(32, 5, activation="relu"), layers.MaxPool1D(), layers.Flatten()],
    "watch_separable": lambda: [
        *(
            layer
            for _ in range(3)
            for layer in (layers.SeparableConv1D(32, 5), layers.BatchNormalization(), layers.ReLU())
        ),
        layers.GlobalAvgPool1D(),
    ],
}

Peer = Callable[[Path, np.ndarray, np.ndarray, Path], np.ndarray]


def outputs(tflite: bytes, samples: np.ndarray) -> np.ndarray:
    model = read_model(tflite)
    runs = run_reference(model.data, [[x] for x in to_stored(samples, model.graph.inputs[0])], reset=True)
    return to_real(np.stack([run.outputs[0] for run in runs]), model.graph.outputs[0])


def rounded_at_the_ends(original: bytes, quantized: bytes, samples: np.ndarray) -> np.ndarray:
    graph = read_model(quantized).graph
    source, result = graph.inputs[0], graph.outputs[0]
    return to_real(to_stored(outputs(original, to_real(to_stored(samples, source), source)), result), result)


def by_tensorflow(path: Path, calibration: np.ndarray, test: np.ndarray, folder: Path) -> np.ndarray:
    """The converter takes no .tflite, so these are the two steps that it applies to the float one that it makes."""
    from tensorflow.lite.python.convert import mlir_quantize
    from tensorflow.lite.python.optimize.calibrator import Calibrator

    def samples() -> Iterator[list[np.ndarray]]:
        return ([x[None]] for x in calibration)

    if path.suffix == ".tflite":
        return outputs(mlir_quantize(Calibrator(path.read_bytes()).calibrate(samples), fully_quantize=True), test)
    converter = tf.lite.TFLiteConverter.from_keras_model(keras.saving.load_model(path))
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], samples
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return outputs(converter.convert(), test)


def by_onnxruntime(path: Path, calibration: np.ndarray, test: np.ndarray, folder: Path) -> np.ndarray:
    """With a scale for each channel of the weights, which is more exact than its default."""
    name = onnxruntime.InferenceSession(path).get_inputs()[0].name
    feeds = ({name: x[None]} for x in calibration)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(feeds, None)

    quantization.quantize_static(path, folder / path.name, Reader(), per_channel=True)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # x86 kernels can saturate
    session = onnxruntime.InferenceSession(folder / path.name, options)
    return np.stack([session.run(None, {name: x[None]})[0] for x in test])


def cases(shared: Path, folder: Path) -> Iterator[tuple[Path, np.ndarray, Peer]]:
    """Yield each model with its samples, in a random order, and the tool that its users would otherwise take."""
    rng = np.random.default_rng(0)
    training, _ = quantize_watch.load(shared / "data/watch/watch.npz")
    for name, make_layers in WATCH_NETWORKS.items():
        quantize_watch.trained(name, make_layers, training, 0, folder)
        yield folder / f"{name}_0.keras", rng.permutation(training[0]), by_tensorflow
    for name, divisor in PICTURE_MODELS.items():
        path = shared / f"models/float/{name}.tflite"
        pictures = read_images(shared / "data/cnrpark/cnrpark_half.zip", read_model(path).graph.inputs[0].shape[1:])
        yield path, rng.permutation(pictures.pixels)[: CALIBRATION_SAMPLES + TEST_SAMPLES] / divisor, by_tensorflow
    digits = np.pad(np.kron(load_digits().images / 16, np.ones((3, 3))), ((0, 0), (2, 2), (2, 2)))
    yield shared / "models/float/mnist_float.tflite", rng.permutation(digits)[..., None], by_tensorflow
    for path in sorted((shared / "models/onnx").glob("*.onnx")):
        yield path, np.load(path.with_suffix(".npz"))["x"], by_onnxruntime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    rows = []
    for path, samples, peer in cases(arguments.shared, arguments.output):
        count = min(CALIBRATION_SAMPLES, len(samples) // 2)
        calibration, test = np.split(samples[: count + TEST_SAMPLES].astype(np.float32), [count])
        both, original = np.concatenate([test, calibration]), load_model(path).data
        quantized = quantize(path, calibration, strict=False).model
        expected, ours = outputs(original, both), outputs(quantized, both)
        theirs = peer(path, calibration, both, arguments.output)
        errors = [relative_error(rounded_at_the_ends(original, quantized, test), expected[: len(test)])]
        for part in (slice(len(test)), slice(len(test), None)):
            errors += [relative_error(found[part], expected[part]) for found in (ours, theirs)]
        peer_name = peer.__name__.removeprefix("by_")
        rows.append(f"{path.name:28}{''.join(f'{error:8.2%}' for error in errors)}  {peer_name}")
    print(f"{'':36}{'new samples':>16}{'calibration':>16}")
    print(f"{'model':28}    ends  nnbake    peer  nnbake    peer", *rows, sep="\n")


if __name__ == "__main__":
    main()
