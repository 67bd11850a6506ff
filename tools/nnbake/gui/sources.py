"""From uploaded files to a network's inputs. Each reader takes the folder that holds them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from nnbake.apps.activity.recordings.reading import SUFFIXES
from nnbake.common.errors import BadInput
from nnbake.data.class_order import classes_from_data
from nnbake.data.image_files import open_entries
from nnbake.data.images import read_images
from nnbake.data.meaning import as_input
from nnbake.data.names import folded
from nnbake.data.samples import Samples, read_for_model
from nnbake.data.scores import class_names
from nnbake.gui.batch import Batch, Hints
from nnbake.gui.network import Network
from nnbake.gui.results import UNKNOWN, Truth
from nnbake.gui.windows import read_windows

Reader = Callable[[Path, Network, Hints], AbstractContextManager[Batch]]


@contextmanager
def _samples(folder: Path, network: Network, hints: Hints) -> Iterator[Batch]:
    path = _only(list(folder.iterdir()), "one CSV, .npy or .npz file")
    samples = read_for_model(path, network.graph, hints.values, hints.order)
    names = [f"{path.name} #{number + 1}" for number in range(len(samples))]
    yield Batch(names, samples.inputs, _truths(samples, network, hints), samples.targets, notes=samples.notes)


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
    catalogue, question, classes = images.catalogue, network.question, network.classes
    cells = catalogue.column(question, classes) or []
    if not network.names and not set(cells) <= {"", *classes}:  # its classes are then numbers
        classes = classes_from_data(cells, hints.order, network.scores.size)
    inputs = [as_input(images.pixels, tensor, graph, "pixels", source.name)]
    labels = catalogue.labels(question, classes) if any(cells) else None
    truths = _truths(Samples(inputs, labels, classes, named=True), network, hints)
    with open_entries(source) as entries:
        files = {entry.name: entry for entry in entries}
        frames = [files[name] for name in catalogue.names]
        yield Batch(catalogue.names, inputs, truths, None, frames, crop, notes=images.omissions(question, classes))


@contextmanager
def _recording(folder: Path, network: Network, hints: Hints) -> Iterator[Batch]:
    if network.front_end is None:
        raise BadInput(f"{network.title} has no front end: it takes a model trained on recordings, and its .tflite")
    files = [file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES]
    yield read_windows(_only(files, "one CSV, or a .hea with its .dat"), network, network.front_end, hints.truth)


def _truths(samples: Samples, network: Network, hints: Hints) -> list[Truth]:
    """Return each sample's true class, and let the network learn from the data what its outputs mean.

    A network without class names takes those of the data, once the user has said that they are sorted.
    """
    if samples.targets is not None:
        network.results.regression = True
    if samples.labels is None:
        return [hints.truth] * len(samples)
    names = class_names(samples, network.scores.size, network.names)
    network.results.regression = False
    if samples.classes and samples.classes != network.classes:  # numbers are no names
        network.name_classes(names)
    given: Sequence[Truth] = names if samples.named and network.names else range(len(names))
    return [hints.truth if label == UNKNOWN else given[label] for label in samples.labels.tolist()]


def _only(paths: Sequence[Path], wanted: str) -> Path:
    if len(paths) != 1:
        raise BadInput(f"choose {wanted}")
    return paths[0]


READERS: dict[str, Reader] = {"samples": _samples, "pictures": _pictures, "recording": _recording}
