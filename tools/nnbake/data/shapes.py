"""Fitting an array of samples to a model's input."""

import math

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.ir import Tensor

Shape = tuple[int | None, ...]  # of one sample; None is a length that the model leaves open

CHANNELS_FIRST = (
    "The model takes its channels first. If it is ONNX, give --channels-last; "
    "a .tflite has to be converted or quantized from the ONNX file with that option"
)


def sample_shape(tensor: Tensor) -> tuple[int, ...]:
    """Return the tensor's shape without its batch of one, if it has that."""
    return tensor.shape[1:] if tensor.shape[:1] == (1,) else tensor.shape


def fit_shape(array: np.ndarray, shape: Shape, name: str) -> np.ndarray:
    """The array as (samples, *shape), checked to hold finite numbers.

    Samples may be flattened, and axes of length one may differ. Any other shape is refused, even with the right
    number of values, because reshaping channels-first data would scramble it.
    """
    if array.dtype.kind not in "buif":
        raise BadInput(f"{name} holds {array.dtype} values, not numbers")
    if array.size == 0:
        raise BadInput(f"{name} is empty")
    if array.dtype.kind == "f" and not max(-array.min(), array.max()) <= np.finfo(np.float32).max:
        unusable = ~(np.abs(np.atleast_1d(array)) <= np.finfo(np.float32).max)
        raise BadInput(f"{name} holds NaN or infinity, first in sample {np.nonzero(unusable)[0][0]}")
    for samples in (array, array[None]):  # a file may hold a single sample
        if samples.ndim and (fitted := _resolved(samples.shape[1:], shape)) is not None:
            return samples.reshape(len(samples), *fitted)
    wanted = ", ".join("any" if length is None else str(length) for length in shape)
    misfit = f"{name} has shape {array.shape}, and the model takes (samples, {wanted}) or flattened samples"
    is_channels_first = len(shape) == 3 and shape[0] in (1, 3) and array.shape[1:] == (*shape[1:], shape[0])
    raise BadInput(f"{misfit}. {CHANNELS_FIRST}" if is_channels_first else misfit)


def _resolved(given: tuple[int, ...], shape: Shape) -> tuple[int, ...] | None:
    """Return the model's shape with its open lengths taken from the given one, or None if the two do not agree."""
    long_given, long_wanted = [n for n in given if n != 1], [n for n in shape if n != 1]
    for have, want in ((given, shape), (long_given, long_wanted)):
        if len(have) == len(want) and all(b in (a, None) for a, b in zip(have, want, strict=True)):
            open_lengths = iter(a for a, b in zip(have, want, strict=True) if b is None)
            return tuple(length or next(open_lengths) for length in shape)
    rest, remainder = divmod(math.prod(given), math.prod(length or 1 for length in shape))
    if len(long_given) <= 1 and not remainder and (shape.count(None) == 1 or rest == 1) and len(given) > 0:
        return tuple(length or rest for length in shape)
    return None
