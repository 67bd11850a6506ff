"""The one reader of a model's data: .npy, .npz, CSV, or pictures by class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nnbake.data.image_labels import classes_among
from nnbake.data.images import read_images
from nnbake.data.meaning import as_input
from nnbake.data.names import folded
from nnbake.data.pixels import Crop
from nnbake.data.sample_files import read_arrays, read_rows
from nnbake.data.shapes import Shape
from nnbake.errors import BadInput
from nnbake.files import replacing
from nnbake.ir import Graph
from nnbake.ir.labels import stored_heads

_PICTURE_SUFFIXES = (".zip", ".jpg", ".jpeg", ".png")
_OTHER_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers", ".mat", ".h5", ".pkl", ".json", ".parquet", ".tflite", ".keras")


@dataclass(frozen=True)
class Samples:
    inputs: list[np.ndarray]  # for each of the model's inputs, all the samples
    labels: np.ndarray | None = None  # class numbers; -1 where a sample has none
    classes: tuple[str, ...] = ()  # if the labels were names
    pictures: bool = False

    def __len__(self) -> int:
        return len(self.inputs[0])


def read_samples(
    path: Path, shapes: Sequence[Shape], scores: int, metadata: Mapping[str, bytes] | None = None
) -> Samples:
    """The values as the file has them, in the shapes given, for a model with so many scores in its first output.

    Its metadata may supply the classes and the crop.
    """
    head, classes = next(iter(stored_heads(metadata or {}).items()), ("", ()))
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in _PICTURE_SUFFIXES:
        return _pictures(path, shapes, head, classes, Crop.of_model(metadata or {}))
    if suffix in _OTHER_SUFFIXES:
        raise BadInput(f"{path.name} is not a kind of data that nnbake reads: save it as CSV, .npy or .npz")
    inputs, labels = read_arrays(path, shapes) if suffix in (".npy", ".npz") else read_rows(path, shapes, scores)
    if labels is None or labels.dtype.kind != "U":
        return Samples(inputs, labels)
    return Samples(inputs, *_numbered(labels.tolist(), classes, path.name))


def read_for_model(path: Path, graph: Graph, values: str = "auto") -> Samples:
    """Samples ready to run: each array is (samples, *tensor.shape), of the tensor's type.

    `values` says whether the file's are "real", "quantized" or "pixels"; "auto" refuses a file that leaves it open.
    """
    shapes = [tensor.shape[1:] if tensor.shape[:1] == (1,) else tensor.shape for tensor in graph.inputs]
    samples = read_samples(path, shapes, graph.outputs[0].size, graph.metadata)
    inputs = [
        as_input(array, tensor, graph, "pixels" if samples.pictures and values == "auto" else values, path.name)
        for array, tensor in zip(samples.inputs, graph.inputs, strict=True)
    ]
    return replace(samples, inputs=inputs)


def save_run(
    path: Path, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], labels: np.ndarray | None = None
) -> None:
    """An .npz of input_0.., output_0.. and labels, which `read_for_model` reads back as the same inputs."""
    arrays = {f"input_{n}": x for n, x in enumerate(inputs)} | {f"output_{n}": y for n, y in enumerate(outputs)}
    arrays |= {"format": np.array(1)} | ({} if labels is None else {"labels": labels})
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def _pictures(path: Path, shapes: Sequence[Shape], head: str, classes: tuple[str, ...], crop: Crop | None) -> Samples:
    if len(shapes) > 1 or None in shapes[0]:
        raise BadInput("pictures need a model with one input, of a fixed size")
    images = read_images(path, [length or 1 for length in shapes[0]], crop=crop, classes=classes)
    labels, classes = images.catalogue.labels(head, classes)
    return Samples([images.pixels], labels if labels.max() >= 0 else None, classes, pictures=True)


def _numbered(names: list[str], classes: tuple[str, ...], file_name: str) -> tuple[np.ndarray, tuple[str, ...]]:
    """Letter case does not count. Without the model's own classes, they are in natural order, as for pictures."""
    classes = classes or classes_among(names)
    positions = {folded(name): position for position, name in enumerate(classes)}
    for name in names:
        if folded(name) not in positions:
            raise BadInput(f"{file_name} has the label {name!r}, and the model's classes are {', '.join(classes)}")
    return np.array([positions[folded(name)] for name in names]), classes
