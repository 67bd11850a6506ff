"""The samples that a Keras model is calibrated and tuned on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.class_order import Labels
from nnbake.data.meaning import checked_pixels, pixel_values
from nnbake.data.samples import Samples, read_samples
from nnbake.data.shapes import Shape, fit_shape
from nnbake.ir import Quantization

MAX_SAMPLES = 500

PixelRange = tuple[float, float]  # what the model is given for black and for white


def checked(model: Any, samples: np.ndarray | Sequence[np.ndarray], labels: np.ndarray | None) -> Samples:
    """Return the samples as one array for each input, shaped as the model wants."""
    shapes = _input_shapes(model)
    arrays = [samples] if isinstance(samples, np.ndarray) else list(map(np.asarray, samples))
    if len(arrays) != len(shapes):
        raise BadInput(f"the data must be an array of samples for each of the model's inputs, and it has {len(shapes)}")
    inputs = [fit_shape(array, shape, "the data") for array, shape in zip(arrays, shapes, strict=True)]
    if len({len(array) for array in inputs}) > 1:
        raise BadInput("the data's arrays differ in their number of samples")
    if labels is not None and (np.shape(labels) != (len(inputs[0]),) or np.asarray(labels).dtype.kind not in "iu"):
        raise BadInput("the labels must be one class number for each sample")
    return Samples(inputs, None if labels is None else np.asarray(labels))


def from_file(
    path: Path, model: Any, pixels: PixelRange | None, labels: Labels, whole: bool
) -> tuple[Samples, PixelRange | None]:
    """Real samples, all or only those that calibration uses, and how their pixels were scaled if they were pixels."""
    samples = read_samples(path, _input_shapes(model), model.outputs[0].shape[-1] or 1, None, labels, must_score=False)
    types = {array.dtype.name for array in samples.inputs}
    if "int8" in types:
        raise BadInput(
            f"{path.name} is int8, so it looks quantized already; the Keras model needs real values as floats"
        )
    if pixels is None and "uint8" in types:
        if not any(type(layer).__name__ == "Rescaling" for layer in model._flatten_layers()):
            raise BadInput(
                f"{path.name} holds pixels, and the model does not show how they were scaled in training. "
                "Give what black and white became, as --pixels 0 1, --pixels -1 1 or --pixels 0 255."
            )
        pixels = (0, 255) if types == {"uint8"} else None
    samples = samples if whole else chosen(samples, bool(stateful_layers(model)))
    if pixels:
        if not pixels[0] <= 0 < pixels[1] < np.inf or pixels[0] == -np.inf:
            raise BadInput("black must become zero or less, and white more than zero")
        samples = replace(samples, inputs=[pixel_values(*pixels)[checked_pixels(x, path.name)] for x in samples.inputs])
    return samples, pixels


def pixel_quantization(pixels: PixelRange, io: str) -> Quantization:
    """Return the quantization with which a uint8 input is the pixel, and an int8 one the pixel less 128."""
    scale = (pixels[1] - pixels[0]) / 255
    return Quantization.of(scale, round(-pixels[0] / scale) - (0 if io == "uint8" else 128))


def stateful_layers(model: Any) -> list[Any]:
    return [layer for layer in model._flatten_layers() if hasattr(layer, "cell") and layer.stateful]


def chosen(samples: Samples, stateful: bool) -> Samples:
    """Choose the samples to calibrate on: a stream's start, or else a seeded draw, as files are often sorted."""
    order = (np.arange(len(samples)) if stateful else np.random.default_rng(0).permutation(len(samples)))[:MAX_SAMPLES]
    inputs = [x[order].astype(np.float32) for x in samples.inputs]
    if all((x == x[0]).all() for x in inputs):
        raise BadInput("calibration needs samples that differ from each other; a few hundred real ones work best")
    return replace(samples, inputs=inputs, labels=None if samples.labels is None else samples.labels[order])


def _input_shapes(model: Any) -> list[Shape]:
    if not getattr(model, "inputs", None):
        raise BadInput("the model must be Sequential or functional, and begin with a keras.Input")
    for tensor in model.inputs:
        if tensor.dtype != "float32":
            raise BadInput(f"input {tensor.name} is {tensor.dtype}; it must be float32 in Keras")
    return [tuple(tensor.shape[1:]) for tensor in model.inputs]
