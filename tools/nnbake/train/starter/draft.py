"""What the user tells `init`, what it asks, and the recipe that it drafts."""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.common.templating import render
from nnbake.data.names import distinct, listed
from nnbake.train import splits
from nnbake.train.dataset import Dataset
from nnbake.train.recipe import Recipe, parse_recipe

MOST_CLASSES = 100  # beyond this, the labels are more likely names or measurements
_TEMPLATES = Path(__file__).with_name("templates")


@dataclass(frozen=True)
class Answers:
    """What the files may not show. Each is the option of the same name."""

    kind: str | None = None
    predict: tuple[str, ...] = ()
    names: str | None = None
    label_column: str | None = None
    subject_column: str | None = None
    ignore: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    rate: float | None = None
    unit: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    group: str | None = None
    region: str | None = None

    def given(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name)]


class Question(BadInput):
    """The files leave something open, which one of `Answers` settles."""

    def __init__(self, text: str, option: str, *examples: str) -> None:
        words = [f"--{option.replace('_', '-')} {shlex.quote(example)}" for example in examples]
        super().__init__(f"{text} Say so as in: {', or '.join(words)}")
        self.option = option


@dataclass(frozen=True)
class Draft:
    text: str
    facts: dict[str, str]  # what was found, by subject
    notes: list[str]  # what the user should check or could add


def head(title: str, classes: Sequence[str] = ()) -> dict[str, Any]:
    """A head for the column of this title. Without classes it is a regression."""
    name = re.sub(r"^[^A-Za-z]+", "", re.sub(r"\W+", "_", title, flags=re.ASCII)).rstrip("_")[:64] or "value"
    return {"name": name, "classes": list(classes), "column": title if not classes and name != title else None}


def checked(template: str, source: Path, facts: dict[str, str], notes: list[str], **values: Any) -> Draft:
    """Fill the template, load the data as training will, and add the classes and the split to the facts."""
    text = render(_TEMPLATES / template, toml=_toml, **values)
    recipe = parse_recipe(text.encode(), "drafted", "the recipe for this data")
    dataset = recipe.data.load(source, recipe.heads)
    found = {"Data": dataset.summary, **facts, "Answers": "; ".join(_answers(recipe, dataset))}
    split = splits.fixed(dataset, recipe.split)
    if len(split.test):
        found["Test"] = f"{listed(distinct(dataset.groups[split.test].tolist()))}: {len(split.test):,} examples"
    else:
        notes.append(
            "Nothing is held out for testing, which takes two subjects or groups, so there will be no figures."
        )
    for number, each in enumerate(recipe.heads):
        for part, examples in (("train on", split.train), ("test on", split.test)):
            absent = [name for n, name in enumerate(each.classes) if n not in dataset.labels[examples, number]]
            if absent and len(examples):
                notes.append(f"The split leaves no {listed(absent)} to {part}. Record more, or edit split.test.")
    return Draft(text, found, notes)


def _answers(recipe: Recipe, dataset: Dataset) -> Iterable[str]:
    for each, labels in zip(recipe.heads, dataset.labels.T, strict=True):
        if not each.regresses:
            yield ", ".join(f"{name} ({np.sum(labels == n):,})" for n, name in enumerate(each.classes))
        elif np.isnan(values := dataset.numbers[each.name]).all():
            raise BadInput(f"no example has a value for {each.column or each.name}")
        else:
            yield f"{each.name} from {np.nanmin(values):.4g} to {np.nanmax(values):.4g}"


def _toml(value: Any) -> str:
    """Write a value on one line, which tomli_w cannot. TOML takes JSON's escapes, and needs one more for DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
