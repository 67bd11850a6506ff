"""Cropping and scaling in integers. firmware/apps/cage/crop.c does the same sums, so both give the same bytes.

Sizes are (height, width), as in a model's input shape.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from nnbake.common.errors import BadInput

Size = tuple[int, int]

VGA: Size = (480, 640)
CROP_KEY = "nnbake.crop"  # in a .tflite's metadata
_SHAPE_TOLERANCE = 0.02  # sensors sold as 4:3 are often a few pixels off


def scale(picture: np.ndarray, size: Size) -> np.ndarray:
    """Each new pixel is the rounded mean of a block of old ones; enlarging repeats pixels.

    Of n old rows and m new, row i covers i*n//m up to (i+1)*n//m, and at least one row. Columns go likewise.
    """
    if picture.shape[:2] == size:
        return picture
    (rows, heights), (columns, widths) = (_blocks(old, new) for old, new in zip(picture.shape, size, strict=False))
    strips = np.add.reduceat(picture, columns, axis=1, dtype=np.uint32)
    sums = np.add.reduceat(strips, rows, axis=0, dtype=np.int64)
    counts = np.outer(heights, widths).reshape(size + (1,) * (picture.ndim - 2))
    return ((sums + counts // 2) // counts).astype(np.uint8)


def _blocks(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    edges = np.arange(new + 1) * old // new
    return edges[:-1], np.maximum(np.diff(edges), 1)


def as_frame(picture: np.ndarray, frame: Size, name: str = "the picture") -> np.ndarray:
    """The picture as the camera would give it. Another shape is refused, as regions would land elsewhere."""
    height, width = picture.shape[:2]
    if abs(width * frame[0] / (height * frame[1]) - 1) > _SHAPE_TOLERANCE:
        raise BadInput(
            f"{name} is {width}x{height}, not the shape of the {frame[1]}x{frame[0]} frames that the regions refer to"
        )
    return scale(picture, frame)


@dataclass(frozen=True)
class Crop:
    """The rectangle of a camera's frame that a network looks at."""

    x: int
    y: int
    width: int
    height: int
    frame: Size = VGA

    def __post_init__(self) -> None:
        rows, columns = self.frame
        if not (0 <= self.x < self.x + self.width <= columns and 0 <= self.y < self.y + self.height <= rows):
            raise BadInput(f"the region {self} does not lie inside the {columns}x{rows} frame")

    def __str__(self) -> str:
        return f"{self.width}x{self.height} at x={self.x}, y={self.y}"

    def cut(self, frame: np.ndarray, size: Size) -> np.ndarray:
        return scale(frame[self.y : self.y + self.height, self.x : self.x + self.width], size)

    def metadata(self) -> dict[str, bytes]:
        return {CROP_KEY: json.dumps({"format": 1, **asdict(self)}).encode()}

    @staticmethod
    def of_model(metadata: Mapping[str, bytes]) -> "Crop | None":
        """The region that a model was trained on; None if it saw whole pictures."""
        if CROP_KEY not in metadata:
            return None
        try:
            entry = json.loads(metadata[CROP_KEY])
            rows, columns = map(int, entry["frame"])
            return Crop(int(entry["x"]), int(entry["y"]), int(entry["width"]), int(entry["height"]), (rows, columns))
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise BadInput(f"the model's {CROP_KEY} entry is damaged") from error


def prepare(
    picture: np.ndarray, shape: Sequence[int], crop: Crop | None = None, name: str = "the picture"
) -> np.ndarray:
    """A picture as the uint8 input of shape (height, width) or (height, width, channels).

    With a crop, the picture is a whole frame, unless it has exactly the input's size: then it is cut already.
    """
    size = (shape[0], shape[1])
    if crop and picture.shape[:2] != size:
        picture = crop.cut(as_frame(picture, crop.frame, name), size)
    return scale(picture, size).reshape(shape)
