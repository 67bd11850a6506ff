"""The one reader of a model's data: .npy, .npz, CSV, or pictures by class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.files import replacing
from nnbake.data.class_order import Labels, classes_from_data, known_classes
from nnbake.data.image_files import IMAGE_SUFFIXES
from nnbake.data.meaning import as_input
from nnbake.data.names import class_number, distinct
from nnbake.data.pixels import Crop
from nnbake.data.sample_files import class_numbers, read_arrays, read_rows
from nnbake.data.shapes import Shape, sample_shape
from nnbake.ir import Graph
from nnbake.ir.labels import stored_channels, stored_heads
from nnbake.ir.ops.reshapes import RESHAPES

_OTHER_SUFFIXES = (".xlsx", ".xls", ".ods", ".numbers", ".mat", ".h5", ".pkl", ".json", ".parquet", ".tflite", ".keras")


@dataclass(frozen=True)
class Samples:
    inputs: list[np.ndarray]  # for each of the model's inputs, all the samples
    labels: np.ndarray | None = None  # class numbers; -1 where a sample has none
    classes: tuple[str, ...] = ()  # in the order of the model's scores, if their names are known
    pictures: bool = False
    unused_labels: int = 0  # how many names the data has, if they cannot be the model's classes
    targets: np.ndarray | None = None  # for a regression: a row for each sample, of what the first output should be
    named: bool = False  # the data gave its labels as names, which `labels` has looked up in `classes`
    notes: tuple[str, ...] = ()  # what was passed over

    def __len__(self) -> int:
        return len(self.inputs[0])


def read_samples(
    path: Path,
    shapes: Sequence[Shape],
    scores: int,
    metadata: Mapping[str, bytes] | None = None,
    labels: Labels = None,
    must_score: bool = True,
    input_names: Sequence[str] = (),
) -> Samples:
    """Read samples of the given shapes, without converting their values, for a model with so many `scores`.

    The model's `metadata` may supply the classes, the channels and the crop. Names that are too few or too many to be
    its classes are an error if `must_score`, and are otherwise left unused. Whole numbers could be labels or targets,
    so they are returned as both.
    """
    head, classes = next(iter(stored_heads(metadata or {}).items()), ("", ()))
    classes, suffix = known_classes(classes, labels, scores), path.suffix.lower()
    if suffix in _OTHER_SUFFIXES:
        raise BadInput(f"{path.name} is not a kind of data that nnbake reads: save it as CSV, .npy or .npz")
    pictures = path.is_dir() or suffix in (".zip", *IMAGE_SUFFIXES)
    if pictures:
        from nnbake.data.images import read_images  # It needs pydantic for regions.toml, which is slow to import.

        if len(shapes) > 1 or None in shapes[0]:
            raise BadInput("pictures need a model with one input, of a fixed size")
        shape = [length or 1 for length in shapes[0]]
        images = read_images(path, shape, crop=Crop.of_model(metadata or {}), classes=classes)
        inputs, names = [images.pixels], images.catalogue.column(head, classes) or []
        unlabelled = Samples(inputs, None, classes, pictures, notes=images.omissions(head, classes))
    else:
        if suffix in (".npy", ".npz"):
            inputs, cells = read_arrays(path, shapes, input_names)
        else:
            inputs, cells = read_rows(path, shapes, scores, input_names, stored_channels(metadata or {}))
        unlabelled = Samples(inputs, None, classes)
        if cells is None:
            return unlabelled
        if cells.dtype.kind != "U":
            return Samples(inputs, class_numbers(cells), classes, targets=cells if cells.shape[1] == scores else None)
        names = cells.tolist()
    if not any(names):
        return unlabelled
    if not (classes or labels or must_score) and len(distinct(names)) != max(scores, 2):
        return replace(unlabelled, unused_labels=len(distinct(names)))
    classes = classes or classes_from_data(names, labels, scores)
    if pictures:
        from nnbake.data.images import read_images  # It needs pydantic for regions.toml, which is slow to import.

        return replace(unlabelled, labels=images.catalogue.labels(head, classes), classes=classes, named=True)
    numbers = {name: class_number(name, classes, f"a sample of {path.name}") for name in dict.fromkeys(names)}
    return Samples(inputs, np.array([numbers[name] for name in names]), classes, named=True)


def read_for_model(path: Path, graph: Graph, values: str = "auto", labels: Labels = None) -> Samples:
    """Samples ready to run: each array is (samples, *tensor.shape), of the tensor's type.

    `values` says whether the file's are "real", "quantized" or "pixels"; "auto" refuses a file that leaves it open.
    `labels` is a labels file or "sorted", for a model that does not name its classes.
    """
    shapes = [sample_shape(tensor) for tensor in graph.inputs]
    names = [tensor.name for tensor in graph.inputs]
    samples = read_samples(path, shapes, graph.outputs[0].size, graph.metadata, labels, input_names=names)
    inputs = [
        as_input(array, tensor, graph, "pixels" if samples.pictures and values == "auto" else values, path.name)
        for array, tensor in zip(samples.inputs, graph.inputs, strict=True)
    ]
    if samples.targets is not None and _is_regression(samples, graph):
        return replace(samples, inputs=inputs, labels=None)
    return replace(samples, inputs=inputs, targets=None)


def _is_regression(samples: Samples, graph: Graph) -> bool:
    """Whole numbers beside a lone output are targets, unless they could be two classes or the model classifies."""
    if samples.labels is None:
        return True
    classifies = graph.outputs[0].size > 1 or samples.classes or last_layer(graph) in ("LOGISTIC", "ARG_MAX", "ARG_MIN")
    return not classifies and not np.isin(samples.labels, (-1, 0, 1)).all()


def last_layer(graph: Graph) -> str | None:
    """Return the kind of operator that computes the first output, whatever converts or reshapes it afterwards."""
    writers = graph.producers()
    op = writers.get(graph.outputs[0])
    while op and op.kind in ("QUANTIZE", "DEQUANTIZE", *RESHAPES):
        op = writers.get(op.inputs[0])
    return op.kind if op else None


def save_run(
    path: Path, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray], labels: np.ndarray | None = None
) -> None:
    """Write an .npz of input_0.., output_0.. and labels, which `read_for_model` reads back as the same inputs."""
    arrays = {f"input_{n}": x for n, x in enumerate(inputs)} | {f"output_{n}": y for n, y in enumerate(outputs)}
    arrays |= {"format": np.array(1)} | ({} if labels is None else {"labels": labels})
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)
