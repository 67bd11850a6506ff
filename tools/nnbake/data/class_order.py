"""Which of a model's scores belongs to which class name. The model or the user must say: a guess can invert it."""

from collections.abc import Iterable
from pathlib import Path

from nnbake.common.errors import BadInput
from nnbake.data.image_files import natural_order
from nnbake.data.labels_file import parse_labels
from nnbake.data.names import folded

SORTED = "sorted"

Labels = Path | str | None  # the --labels option: a labels file, or the word SORTED


def known_classes(stored: tuple[str, ...], labels: Labels, scores: int) -> tuple[str, ...]:
    """The names that the model stores or a labels file gives, or none. A lone score has two classes."""
    if labels is None or labels == SORTED:
        return stored
    if not Path(labels).is_file():
        raise BadInput(f"--labels takes a labels file or the word {SORTED}, and there is no file {labels}")
    given = parse_labels(Path(labels).read_bytes(), Path(labels).name, max(scores, 2))
    if stored and list(map(folded, given)) != list(map(folded, stored)):
        raise BadInput(f"{Path(labels).name} differs from the model's own classes, {_some(stored)}; leave --labels out")
    return given


def distinct(names: Iterable[str]) -> list[str]:
    """Each name once, whatever its letter case, in natural order."""
    return sorted({folded(name): name for name in set(names) if name}.values(), key=natural_order)


def classes_from_data(names: Iterable[str], labels: Labels, scores: int) -> tuple[str, ...]:
    """The classes of a model that has no names, from those in its data."""
    found, count = distinct(names), max(scores, 2)
    if count <= 10 and set(found) <= set(numbers := tuple(map(str, range(count)))):  # some tools put 10 before 2
        return numbers
    fix = "Give --labels FILE, with the classes in the model's order, one a line"
    if len(found) != count:
        raise BadInput(f"the data names {len(found)} classes ({_some(found)}) and the model scores {count}. {fix}.")
    if labels != SORTED:
        raise BadInput(
            f"the model does not name its classes, so their order is unknown. {fix}, "
            f"or --labels {SORTED} if that order is {_some(found)}."
        )
    if found != sorted(found):  # Keras, PyTorch and scikit-learn sort by character
        raise BadInput(f"sorted could mean {_some(found)} or, by character, {_some(sorted(found))}. {fix}.")
    return tuple(found)


def _some(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(names[:12]) + ("..." if len(names) > 12 else "")
