"""Recipe files: the data, the network and the training, in one small TOML file."""

from __future__ import annotations

import importlib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import Field, SerializeAsAny, ValidationError, field_validator, model_validator

from nnbake.common import paths
from nnbake.common.errors import BadInput
from nnbake.common.schema import Table, explain, parse_toml
from nnbake.train.dataset import DataTable
from nnbake.train.heads import Head
from nnbake.train.layers import Layer

KINDS = {"recordings": "nnbake.train.recordings:RecordingsTable", "images": "nnbake.train.images:ImagesTable"}

_Groups = list[str] | Annotated[float, Field(ge=0, lt=1)]


class SplitTable(Table):
    """Each part is a list of groups, or a share of the examples that is then taken in whole groups."""

    test: _Groups = 0.2
    validation: _Groups = 0.0  # a share is of what the test part leaves


class TrainingTable(Table):
    epochs: int = Field(default=10, gt=0, le=100_000)
    steps: int | None = Field(default=None, gt=0, le=100_000_000)  # batches in all, in place of epochs
    batch: int = Field(default=32, gt=0, le=65_536)
    learning_rate: float = Field(default=0.001, gt=0, le=1)
    schedule: Literal["constant", "cosine"] = "constant"
    weight_decay: float = Field(default=0.0, ge=0)
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    mixup: float = Field(default=0.0, ge=0, le=10)  # both parameters of the beta distribution of the blends
    balance: Literal["none", "oversample", "weights"] = "none"
    patience: int | None = Field(default=None, gt=0)  # epochs without a lower validation loss before stopping

    @model_validator(mode="after")
    def _one_length(self) -> TrainingTable:
        if self.steps and "epochs" in self.model_fields_set:
            raise ValueError("give either epochs or steps")
        return self


class Range(Table):
    """One thing for `tune` to vary. Every key gets the same value: from `choices`, or from `low` to `high`."""

    keys: list[str] = Field(min_length=1)
    choices: list[bool | int | float | str] | None = Field(default=None, min_length=1)
    low: int | float | None = None
    high: int | float | None = None
    step: int | float | None = None
    log: bool = False

    @model_validator(mode="after")
    def _one_form(self) -> Range:
        if self.choices is not None and self.low is None and self.high is None:
            return self
        if self.choices is None and self.low is not None and self.high is not None and self.low <= self.high:
            return self
        raise ValueError("give either choices, or low and high with low <= high")


class Recipe(Table):
    format: Literal[1]
    name: str = Field(pattern=r"^[^/\\]+$")  # the file's own name; not a key of the file
    description: str = ""
    credit: str = ""  # whose data it is; goes on the card
    notes: str = ""  # Markdown for the card
    layers: list[Layer] = Field(max_length=500)
    heads: list[Head] = Field(min_length=1)
    data: SerializeAsAny[DataTable]
    split: SplitTable = SplitTable()
    training: TrainingTable = TrainingTable()
    search: dict[str, Range] = Field(default_factory=dict)

    @field_validator("data", mode="before")
    @classmethod
    def _of_its_kind(cls, table: Any) -> Any:
        kind = table.get("kind") if isinstance(table, dict) else None
        if not isinstance(kind, str) or kind not in KINDS:
            raise ValueError(f"kind must be one of: {', '.join(KINDS)}")
        module, name = KINDS[kind].split(":")
        return getattr(importlib.import_module(module), name).model_validate(table)

    @model_validator(mode="after")
    def _consistent(self) -> Recipe:
        if len({head.name for head in self.heads}) < len(self.heads):
            raise ValueError("two heads have the same name")
        if self.training.patience and not self.split.validation:
            raise ValueError("training.patience needs split.validation, the examples on which it decides to stop")
        for name, searched in self.search.items():
            for key in searched.keys:
                try:
                    table, last = _locate(self.model_dump(), key)
                    table[last]
                except (LookupError, TypeError, ValueError):
                    raise ValueError(f"search.{name} names {key}, which this recipe does not have") from None
        return self

    def changed(self, changes: Mapping[str, Any]) -> Recipe:
        """A copy with new values at dotted keys, as {"training.batch": 20, "layers.0.units": 64}."""
        document = self._document()
        if changes.keys() & {"training.epochs", "training.steps"}:  # either replaces the other
            for length in ("epochs", "steps"):
                document.get("training", {}).pop(length, None)
        for key, value in changes.items():
            try:
                table, last = _locate(document, key)
                table[last] = value
            except (LookupError, TypeError, ValueError):
                raise BadInput(f"recipe {self.name} has no {key}") from None
        return _validated(document, self.name, f"recipe {self.name}")

    def to_toml(self, leaving_out: Collection[str] = ()) -> str:
        document = {key: value for key, value in self._document().items() if key not in leaving_out}
        return tomli_w.dumps(document, multiline_strings=True)

    def _document(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"name"}, exclude_unset=True, exclude_none=True)


def shipped_recipes() -> list[str]:
    return sorted(path.stem for path in paths.RECIPES.glob("*.toml"))


def load_recipe(name_or_path: str | Path) -> Recipe:
    """Read a recipe file, or the shipped recipe of that name."""
    path = Path(name_or_path)
    if not path.is_file():
        if str(name_or_path) not in shipped_recipes():
            raise BadInput(f"{name_or_path} is not a file or a shipped recipe ({', '.join(shipped_recipes())})")
        path = paths.RECIPES / f"{name_or_path}.toml"
    return parse_recipe(path.read_bytes(), path.stem, str(path))


def parse_recipe(data: bytes, name: str, origin: str) -> Recipe:
    """`origin` names the text in messages."""
    return _validated(parse_toml(data, origin), name, origin)


def _validated(document: dict[str, Any], name: str, origin: str) -> Recipe:
    try:
        return Recipe.model_validate({**document, "name": name})
    except ValidationError as error:
        raise BadInput(f"{origin}: {explain(error)}") from None


def _locate(document: dict[str, Any], key: str) -> tuple[Any, str | int]:
    """The table or list that holds a dotted key, and the key's last part. Tables left out are added."""
    *parents, last = key.split(".")
    node: Any = document
    for part in parents:
        node = node[int(part)] if isinstance(node, list) else dict.setdefault(node, part, {})
    return node, int(last) if isinstance(node, list) else last
