"""What a reader is told about an upload, and what it makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnbake.data.image_files import Entry
from nnbake.data.pixels import Crop
from nnbake.gui.results import Truth
from nnbake.gui.timeline import Recording


@dataclass(frozen=True)
class Hints:
    """What the user said about the files."""

    truth: Truth = None  # for samples that bring no label
    values: str = "auto"
    whole_picture: bool = False  # rather than the network's region of it
    order: str | None = None  # SORTED, if that is the order of a network that has no class names


@dataclass(frozen=True)
class Batch:
    names: Sequence[str]
    inputs: Sequence[np.ndarray]  # for each of the network's inputs, all the samples
    truths: Sequence[Truth]
    targets: np.ndarray | None = None  # of a regression
    frames: Sequence[Entry] = ()
    crop: Crop | None = None  # where the samples were cut from the frames
    recording: Recording | None = None
    notes: Sequence[str] = ()  # what the user should know of how the files were read
