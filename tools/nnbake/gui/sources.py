"""From uploaded files to a network's inputs. Each reader takes the folder that holds them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nnbake.apps.activity.front_end import model_inputs
from nnbake.apps.activity.recordings.reading import SUFFIXES, read_recording
from nnbake.common.errors import BadInput
from nnbake.data.class_order import classes_from_data
from nnbake.data.image_files import Entry, open_entries
from nnbake.data.images import read_images
from nnbake.data.meaning import as_input
from nnbake.data.names import folded
from nnbake.data.pixels import Crop
from nnbake.data.samples import Samples, read_for_model
from nnbake.data.scores import class_names
from nnbake.gui.network import Network
from nnbake.gui.results import UNKNOWN, Recording


@dataclass(frozen=True)
class Hints:
    """What the user said about the files."""

    truth: int = UNKNOWN  # for samples that bring no label
    values: str = "auto"
    whole_picture: bool = False  # rather than the network's region of it
    order: str | None = None  # SORTED, if that is the order of a network that has no class names


@dataclass(frozen=True)
class Batch:
    names: Sequence[str]
    samples: Samples
    frames: Sequence[Entry] = ()
    recording: Recording | None = None
    crop: Crop | None = None  # where the samples were cut from the frames


Reader = Callable[[Path, Network, Hints], AbstractContextManager[Batch]]


def truths(batch: Batch, network: Network, hints: Hints) -> list[int]:
    """A network without class names keeps those of the data, once the user has said that they are sorted."""
    samples = batch.samples
    if samples.labels is None:
        return [hints.truth] * len(samples)
    names = class_names(samples, network.scores.size, network.names)
    if samples.classes and samples.classes != network.classes:  # numbers are no names
        network.names = names
    return np.where(samples.labels == UNKNOWN, hints.truth, samples.labels).tolist()


@contextmanager
def _samples(folder: Path, network: Network, hints: Hints) -> Iterator[Batch]:
    path = _only(list(folder.iterdir()), "one CSV, .npy or .npz file")
    samples = read_for_model(path, network.graph, hints.values, hints.order)
    yield Batch([f"{path.name} #{number + 1}" for number in range(len(samples))], samples)


@contextmanager
def _pictures(folder: Path, network: Network, hints: Hints) -> Iterator[Batch]:
    tensor, graph = network.model.inputs[0], network.graph
    if not network.takes_pictures:
        raise BadInput(f"{network.title} does not take pictures: its input is {'x'.join(map(str, tensor.shape))}")
    # A lone folder or zip is only the wrapping, unless it is named after a class.
    first, *others = folder.iterdir()
    wraps = not others and folded(first.stem) not in map(folded, network.classes)
    source = first if wraps else folder
    crop = None if hints.whole_picture else network.crop
    images = read_images(source, tensor.shape[1:], crop=crop, classes=network.classes)
    cells, classes = images.catalogue.column(network.head, network.classes) or [], network.classes
    if not network.names and not set(cells) <= {"", *classes}:  # its classes are then numbers
        classes = classes_from_data(cells, hints.order, network.scores.size)
    labels = images.catalogue.labels(network.head, classes)
    inputs = [as_input(images.pixels, tensor, graph, "pixels", source.name)]
    with open_entries(source) as entries:
        files, names = {entry.name: entry for entry in entries}, images.catalogue.names
        yield Batch(names, Samples(inputs, labels, classes), [files[name] for name in names], crop=crop)


@contextmanager
def _recording(folder: Path, network: Network, hints: Hints) -> Iterator[Batch]:
    front_end = network.front_end
    if front_end is None:
        raise BadInput(f"{network.title} has no front end: it takes a model trained on recordings, and its .tflite")
    layout, files = front_end.layout, list(folder.iterdir())
    path = _only([file for file in files if file.suffix.lower() in SUFFIXES], "one CSV, or a .hea with its .dat")
    counts = read_recording(path, layout)
    windows = model_inputs(front_end, counts)
    if not len(windows):
        raise BadInput(f"{path.name} has {len(counts):,} samples, and a window takes {layout.window:,}")
    recording = Recording.of(path.stem, layout, counts)
    names = [f"{path.stem} at {recording.window_end(number):.1f} s" for number in range(len(windows))]
    labels = np.full(len(windows), _class_in(path.stem, network.classes if network.names else ()))
    yield Batch(names, Samples([windows[:, None]], labels), recording=recording)


def _class_in(file_name: str, classes: Sequence[str]) -> int:
    """The class that the file's name holds beside one other word at most, as s1_walk. In s1_no_run it is open."""
    named = [name for name in classes if re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W\d_])", file_name, re.I)]
    longest = max(named, key=len, default="")
    others = re.findall(r"[^\W\d_][^\W_]*", folded(file_name).replace(folded(longest), " ", 1))
    return classes.index(longest) if named and len(others) < 2 and all(name in longest for name in named) else UNKNOWN


def _only(paths: Sequence[Path], wanted: str) -> Path:
    if len(paths) != 1:
        raise BadInput(f"choose {wanted}")
    return paths[0]


READERS: dict[str, Reader] = {"samples": _samples, "pictures": _pictures, "recording": _recording}
