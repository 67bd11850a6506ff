"""Pictures as a kind of training data. They stay uint8; only one batch at a time becomes float."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from nnbake.apps.cage import scenes
from nnbake.common.errors import BadInput
from nnbake.common.schema import Table
from nnbake.data.image_labels import Catalogue
from nnbake.data.images import ImageSet, read_images
from nnbake.data.names import folded
from nnbake.data.pixels import Crop
from nnbake.ir import Quantization
from nnbake.train.dataset import UNLABELLED, Dataset, DataTable, Feed, labels_of_numbers
from nnbake.train.heads import Head

_Side = Annotated[int, Field(gt=0, le=1024, strict=True)]
_NUMBER = re.compile(r"[-+]?(?![1-9]\d?\d?,\d{3}$)(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?")  # 1,234 could mean either
_PIXEL = Quantization.of(1 / 255, 0)


class Augment(Table):
    """Random changes to each training picture, new in every epoch."""

    shift: int = Field(default=0, ge=0, le=256)  # pixels, along each axis
    light: float = Field(default=0.0, ge=0, le=2)  # brightness is multiplied by exp(-light) to exp(light)
    mirror: bool = False  # left to right
    turn: bool = False  # by half turns, and by quarter turns too if the input is square

    def apply(self, batch: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """`batch` is (pictures, height, width, 1), from 0 to 1, and is overwritten."""
        count, height, width, _ = batch.shape
        if self.shift:
            padded = np.pad(batch, [(0, 0), (self.shift,) * 2, (self.shift,) * 2, (0, 0)], "reflect")
            for row, (y, x) in enumerate(random.integers(2 * self.shift + 1, size=(count, 2))):
                batch[row] = padded[row, y : y + height, x : x + width]
        for wanted, turns in ((self.turn, 2), (self.turn and height == width, 1)):
            if wanted:
                chosen = random.random(count) < 0.5
                batch[chosen] = np.rot90(batch[chosen], turns, axes=(1, 2))
        if self.mirror:
            chosen = random.random(count) < 0.5
            batch[chosen] = batch[chosen, :, ::-1]
        if self.light:
            batch *= np.exp(random.uniform(-self.light, self.light, (count, 1, 1, 1))).astype(np.float32)
        return np.minimum(batch, 1, out=batch)


class Synthetic(Table):
    """The built-in scenes, used when no data is given."""

    scenes: int = Field(gt=0, le=100_000)
    seed: int = Field(0, ge=0)


@dataclass
class Pictures(Dataset, Feed):
    images: ImageSet
    augmentation: Augment

    def feed(self, training: np.ndarray) -> Feed:
        return self  # nothing is learnt from the pixels

    def stored_feed(self, metadata: Mapping[str, bytes]) -> Feed:
        trained_on = Crop.of_model(metadata)
        if trained_on and self.images.crop not in (None, trained_on):
            raise BadInput(f"the model looks at {trained_on}, and this data's region is {self.images.crop}")
        return self

    def batch(self, examples: np.ndarray, augment: np.random.Generator | None = None) -> np.ndarray:
        batch = self.images.pixels[examples] * np.float32(_PIXEL.scales[0])
        return batch if augment is None else self.augmentation.apply(batch, augment)

    def metadata(self) -> dict[str, bytes]:
        return self.images.crop.metadata() if self.images.crop else {}


class ImagesTable(DataTable):
    input_type: ClassVar[str] = "uint8"
    input_quantization: ClassVar[Quantization] = _PIXEL

    kind: Literal["images"]
    height: _Side
    width: _Side
    region: str = ""  # of the data's regions.toml; without that file, whole pictures are used
    group: str = ""  # a regular expression whose parentheses pick the group out of a picture's path
    augment: Augment = Augment()
    synthetic: Synthetic | None = None

    def input_shape(self) -> tuple[int, ...]:
        return (self.height, self.width, 1)

    def load_for_model(self, source: Path | None, heads: Sequence[Head], metadata: Mapping[str, bytes]) -> Pictures:
        return self.load(source, heads, Crop.of_model(metadata))

    def load(self, source: Path | None, heads: Sequence[Head], crop: Crop | None = None) -> Pictures:
        """The pictures are cut to `crop` if the data has no region of its own."""
        classes = [name for head in heads for name in head.classes]
        if source is not None:
            images = read_images(
                source, self.input_shape(), crop=crop, region=self.region, classes=classes, group=self.group
            )
            what = f"pictures from {source.resolve().name}"
        elif self.synthetic:
            questions, plan = [head.name for head in heads], self.synthetic
            images = scenes.render_images(self.input_shape(), self.region, questions, plan.scenes, plan.seed)
            what = "synthetic frames"
        else:
            raise BadInput("this recipe has no built-in data: give a folder or zip of pictures with --data")

        catalogue = images.catalogue
        numbers = {head.name: _numbers(catalogue, head) for head in heads if head.regresses}
        columns = [
            labels_of_numbers(numbers[head.name])
            if head.regresses
            else catalogue.labels(head.name, head.classes, classes)
            for head in heads
        ]
        labels = np.stack(columns, axis=1)
        _check_classes(labels, heads)
        answered = np.flatnonzero((labels != UNLABELLED).any(axis=1))
        _keep(images.pixels, answered)
        groups = np.array(catalogue.groups or catalogue.names)[answered]

        summary = f"{len(answered):,} {what}"
        if catalogue.groups:
            summary += f" in {len(set(groups)):,} {'groups' if source else 'scenes'}"
        else:
            summary += ", with no groups: if some are near-duplicates, the test figures are too high"
        if left_out := len(labels) - len(answered) + images.unlisted:
            summary += f" ({left_out:,} more have no label and are left out)"
        kept = ImageSet(images.pixels[: len(answered)], catalogue.rows(answered), images.crop)
        numbers = {name: values[answered] for name, values in numbers.items()}
        return Pictures(labels[answered], groups, summary, kept, self.augment, numbers=numbers)


def _numbers(catalogue: Catalogue, head: Head) -> np.ndarray:
    """A regression's answers, from its column of labels.csv. An empty cell gives NaN."""
    title = head.column or head.name
    if not any(cells := catalogue.columns.get(folded(title), [])):
        raise BadInput(f"head {head.name} needs a labels.csv with a column of numbers named {title}")
    numbers = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if _NUMBER.fullmatch(cell):
            numbers[row] = float(cell.replace(",", "."))
        elif cell:
            raise BadInput(
                f"labels.csv gives {cell[:40]!r} as the {title} of {catalogue.names[row]}: write it as 1234.5"
            )
    return numbers


def _check_classes(labels: np.ndarray, heads: Sequence[Head]) -> None:
    for column, head in zip(labels.T, heads, strict=True):
        if missing := [name for position, name in enumerate(head.classes) if position not in column]:
            raise BadInput(
                f"no picture is labelled {' or '.join(missing)}. Put pictures in folders named after the recipe's "
                f"classes, or give labels.csv a column named {head.name}"
            )


def _keep(pixels: np.ndarray, rows: np.ndarray) -> None:
    """Move these rows to the front. Indexing would copy the whole set."""
    for place, row in enumerate(rows):
        pixels[place] = pixels[row]
