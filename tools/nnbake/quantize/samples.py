"""The samples that a model is calibrated and tuned on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.class_order import Labels
from nnbake.data.meaning import checked_pixels, pixel_values
from nnbake.data.samples import Samples, read_samples
from nnbake.data.shapes import fit_shape
from nnbake.ir import Quantization
from nnbake.quantize.sources import Source

MAX_SAMPLES = 500

PixelRange = tuple[float, float]  # what the model is given for black and for white


def checked(source: Source, samples: np.ndarray | Sequence[np.ndarray], labels: np.ndarray | None) -> Samples:
    """Return the samples as one array for each input, shaped as the model wants."""
    shapes = source.input_shapes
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
    path: Path, source: Source, pixels: PixelRange | None, labels: Labels, whole: bool
) -> tuple[Samples, PixelRange | None]:
    """Real samples, all or only those that calibration uses, and how their pixels were scaled if they were pixels."""
    samples = read_samples(
        path,
        source.input_shapes,
        source.scores,
        source.metadata,
        labels,
        must_score=False,
        input_names=source.input_names,
    )
    types = {array.dtype.name for array in samples.inputs}
    if "int8" in types:
        raise BadInput(
            f"{path.name} is int8, so it looks quantized already; the float model needs real values as floats"
        )
    if pixels is None and "uint8" in types:
        if "Rescaling" not in source.kinds.values():
            raise BadInput(
                f"{path.name} holds pixels, and the model does not show how they were scaled in training. "
                "Give what black and white became, as --pixels 0 1, --pixels -1 1 or --pixels 0 255."
            )
        pixels = (0, 255) if types == {"uint8"} else None
    samples = samples if whole else chosen(samples, source.stateful)
    if pixels:
        if not pixels[0] <= 0 < pixels[1] < np.inf or pixels[0] == -np.inf:
            raise BadInput("black must become zero or less, and white more than zero")
        samples = replace(samples, inputs=[pixel_values(*pixels)[checked_pixels(x, path.name)] for x in samples.inputs])
    return samples, pixels


def pixel_quantization(pixels: PixelRange, io: str) -> Quantization:
    """Return the quantization with which a uint8 input is the pixel, and an int8 one the pixel less 128."""
    scale = (pixels[1] - pixels[0]) / 255
    return Quantization.of(scale, round(-pixels[0] / scale) - (0 if io == "uint8" else 128))


def chosen(samples: Samples, stateful: bool) -> Samples:
    """Choose the samples to calibrate on: a stream's start, or else a seeded draw, as files are often sorted."""
    order = (np.arange(len(samples)) if stateful else np.random.default_rng(0).permutation(len(samples)))[:MAX_SAMPLES]
    inputs = [x[order].astype(np.float32, copy=False) for x in samples.inputs]
    if all((x == x[0]).all() for x in inputs):
        raise BadInput("calibration needs samples that differ from each other; a few hundred real ones work best")
    return replace(samples, inputs=inputs, labels=None if samples.labels is None else samples.labels[order])
