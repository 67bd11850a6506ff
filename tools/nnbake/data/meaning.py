"""Whether a file's values are real, already quantized or pixels. Where that is open, the user is asked."""

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.data.sample_files import fits, in_parts
from nnbake.data.values import real_range, to_stored
from nnbake.ir import Graph, Tensor

_PIXEL_RANGES = ((0, 1), (0, 255), (-0.5, 0.5), (-1, 1), (-128, 127))  # what networks are trained on
_MOST_CLIPPED = 0.25


def as_input(array: np.ndarray, tensor: Tensor, graph: Graph, meaning: str, name: str) -> np.ndarray:
    """The samples as the model's input holds them."""
    array = array.reshape(len(array), *tensor.shape)
    if meaning == "auto":
        meaning = _evident_meaning(array, tensor, name)
    if meaning == "quantized":
        if tensor.dtype == "float32" or not fits(array, tensor.dtype):
            raise BadInput(f"the values in {name} cannot be quantized ones for an input of type {tensor.dtype}")
        return array.astype(tensor.dtype)
    # A float input has the range of the tensor that it is quantized to.
    entries = (op.outputs[0] for op in graph.ops if op.kind == "QUANTIZE" and op.inputs == [tensor])
    quantized = tensor if tensor.quantization else next(entries, None)
    if meaning == "pixels":
        pixels = checked_pixels(array, name)
        return _pixel_table(tensor, quantized)[pixels]
    if quantized:
        check_in_range(array, quantized, name)
    return np.concatenate([to_stored(part, tensor) for part in in_parts(array)])


def checked_pixels(array: np.ndarray, name: str) -> np.ndarray:
    if not fits(array, "uint8"):
        raise BadInput(f"the values in {name} are not pixels, which are whole numbers from 0 to 255")
    return array.astype(np.uint8, copy=False)


def pixel_values(low: float, high: float) -> np.ndarray:
    """The real value of each of the 256 pixels."""
    return np.linspace(low, high, 256, dtype=np.float32)


def _evident_meaning(array: np.ndarray, tensor: Tensor, name: str) -> str:
    if array.dtype.kind == "f" or tensor.quantization is None:
        return "real"
    if array.dtype == tensor.dtype:
        return "quantized"
    could_be_quantized = fits(array, tensor.dtype) and (tensor.scale, tensor.zero_point) != (1, 0)
    if could_be_quantized or (array.dtype.itemsize == 1 and real_range(tensor) != (0, 255)):
        raise BadInput(
            f"{name} holds whole numbers from {array.min()} to {array.max()}, and the model's input is {tensor.dtype} "
            f"with scale {tensor.scale:.4g} and zero point {tensor.zero_point}. "
            "Say what they are: --values real, --values quantized or --values pixels."
        )
    return "real"


def check_in_range(array: np.ndarray, tensor: Tensor, name: str) -> None:
    low, high = real_range(tensor)
    clipped = np.mean((array < low - tensor.scale) | (array > high + tensor.scale))
    if clipped > _MOST_CLIPPED:
        raise BadInput(
            f"{clipped:.0%} of the values in {name} lie outside the model's input range, {low:.4g} to {high:.4g}. "
            "Scale them as in training, or give --values quantized or --values pixels if that is what they are."
        )


def _pixel_table(tensor: Tensor, quantized: Tensor | None) -> np.ndarray:
    """Return the input's value for each of the 256 pixels, by the usual range that the input's own range matches."""
    if quantized is None:
        raise BadInput("the model's input has no range that shows how it scales pixels; give real values in an .npy")
    low, high = real_range(quantized)
    for black, white in _PIXEL_RANGES:
        slack = (white - black) / 100
        if max(abs(low - black), abs(high - white)) <= slack and tensor.itemsize == 1:
            return (np.arange(256) + np.iinfo(tensor.dtype).min).astype(tensor.dtype)  # the byte is the pixel
        if black - slack <= low and high <= white + slack and high - low > 0.6 * (white - black):
            return to_stored(pixel_values(black, white), tensor)
    raise BadInput(
        f"the model's input range, {low:.4g} to {high:.4g}, does not show how it scales pixels; "
        "give real values in an .npy"
    )
