"""Which of a model's scores belongs to which class. The model or the user must say, as a guess could swap them."""

from collections.abc import Iterable
from pathlib import Path

from nnbake.common.errors import BadInput
from nnbake.data.labels_file import parse_labels
from nnbake.data.names import distinct, folded, listed

SORTED = "sorted"

Labels = Path | str | None  # the --labels option: a labels file, or the word SORTED


def known_classes(stored: tuple[str, ...], labels: Labels, scores: int) -> tuple[str, ...]:
    """Return the names that the model stores or a labels file gives, or none. A lone score has two classes."""
    if labels is None or labels == SORTED:
        return stored
    if not Path(labels).is_file():
        raise BadInput(f"--labels takes a labels file or the word {SORTED}, and there is no file {labels}")
    given = parse_labels(Path(labels).read_bytes(), Path(labels).name, max(scores, 2))
    if stored and list(map(folded, given)) != list(map(folded, stored)):
        raise BadInput(
            f"{Path(labels).name} differs from the model's own classes, {listed(stored)}; leave --labels out"
        )
    return given


def classes_from_data(names: Iterable[str], labels: Labels, scores: int) -> tuple[str, ...]:
    """Take the classes of a model that names none from its data, which is allowed only if their order is certain."""
    found, count = distinct(names), max(scores, 2)
    numbers = tuple(map(str, range(count)))
    if count <= 10 and set(found) <= set(numbers):  # With more, the order is open: some tools sort 10 before 2.
        return numbers
    fix = "Give --labels FILE, with the classes in the model's order, one a line"
    if len(found) != count:
        raise BadInput(f"the data names {len(found)} classes ({listed(found)}) and the model scores {count}. {fix}.")
    if labels != SORTED:
        raise BadInput(
            f"the model does not name its classes, so their order is unknown. {fix}, "
            f"or --labels {SORTED} if that order is {listed(found)}."
        )
    if found != sorted(found):  # Keras, PyTorch and scikit-learn sort by character
        raise BadInput(f"sorted could mean {listed(found)} or, by character, {listed(sorted(found))}. {fix}.")
    return tuple(found)
