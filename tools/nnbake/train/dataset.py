"""What a kind of data (recordings, images) supplies to training."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from nnbake.common.schema import Table
from nnbake.ir import Quantization
from nnbake.train.heads import Head

UNLABELLED = -1  # the example says nothing about this head's question


def labels_of_numbers(numbers: np.ndarray) -> np.ndarray:
    """For splitting and balancing, a regression's examples are all of one class."""
    return np.where(np.isnan(numbers), UNLABELLED, 0)


class Feed(ABC):
    """A feed turns example numbers into network inputs, a batch at a time, so the data is never copied whole."""

    @abstractmethod
    def batch(self, examples: np.ndarray, augment: np.random.Generator | None = None) -> np.ndarray:
        """Return float32 inputs. Without a generator, they are exactly what the device will see, dequantized."""

    def metadata(self) -> dict[str, bytes]:
        """What the .tflite must carry for a device to prepare its inputs alike."""
        return {}


@dataclass
class Dataset(ABC):
    labels: np.ndarray  # (examples, heads): a position in the head's classes, or UNLABELLED; see `labels_of_numbers`
    groups: np.ndarray  # (examples,) of str. Near-duplicates share a group, and no split divides one
    summary: str  # one line for the card, as "19 recordings of 8 subjects"
    numbers: dict[str, np.ndarray] = field(default_factory=dict, kw_only=True)  # by regression head; NaN if unknown

    @abstractmethod
    def feed(self, training: np.ndarray) -> Feed:
        """Make a feed. If its preparation learns anything, such as a basis, it must use these examples alone."""

    def stored_feed(self, metadata: Mapping[str, bytes]) -> Feed:
        """Make the feed of a model trained earlier. A kind of data whose preparation learns anything overrides this."""
        return self.feed(np.arange(len(self.labels)))


class DataTable(Table, ABC):
    """A recipe's [data] table. A kind of data subclasses this, and is listed in recipe.KINDS."""

    input_type: ClassVar[str]  # of the .tflite's input and outputs: "int8" or "uint8"
    input_quantization: ClassVar[Quantization]  # fixed, so that the device's integers are the model's input

    kind: str

    @abstractmethod
    def input_shape(self) -> tuple[int, ...]:
        """Return the shape of one example, without the batch's axis."""

    @abstractmethod
    def load(self, source: Path | None, heads: Sequence[Head]) -> Dataset:
        """Read the folder given as --data. Raises BadInput, also for None if the kind has no built-in data."""

    def load_for_model(self, source: Path | None, heads: Sequence[Head], metadata: Mapping[str, bytes]) -> Dataset:
        """Read data to score a model trained earlier. A kind overrides this if the model says how to read it."""
        return self.load(source, heads)

    def untrained_metadata(self) -> dict[str, bytes]:
        """Return a stand-in for Feed.metadata with the right sizes, for asking whether a recipe fits a board."""
        return {}
