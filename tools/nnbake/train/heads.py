"""A recipe's heads: the questions that its model answers."""

from typing import Annotated, Literal

from pydantic import Field, field_validator, model_validator

from nnbake.common.schema import Table
from nnbake.data.names import folded
from nnbake.train.layers import Layer


class Head(Table):
    """One question, and one output of the model: its own layers, then a dense layer.

    That layer gives a score for each class or, for regression, one number in the unit of the data.
    """

    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=64)
    type: Literal["classification", "regression"] = "classification"
    classes: list[Annotated[str, Field(min_length=1, max_length=100)]] = Field(default_factory=list, max_length=1000)
    column: str | None = None  # where the data gives a regression's answers, if not under the head's name
    unit: str = Field("", max_length=20)  # of a regression, for the tables
    activation: Literal["softmax", "sigmoid"] = "softmax"
    layers: list[Layer] = Field(default_factory=list)

    @field_validator("classes")
    @classmethod
    def _distinct(cls, classes: list[str]) -> list[str]:
        if len({folded(name) for name in classes}) < len(classes):
            raise ValueError("a class is listed twice")
        return classes

    @model_validator(mode="after")
    def _suits_its_type(self) -> "Head":
        if self.regresses and {"classes", "activation"} & self.model_fields_set:
            raise ValueError("a regression head has no classes and no activation")
        if not self.regresses and (len(self.classes) < 2 or self.column or self.unit):
            raise ValueError('give at least 2 classes and no column or unit or, for a number, type = "regression"')
        return self

    @property
    def regresses(self) -> bool:
        return self.type == "regression"

    @property
    def size(self) -> int:
        """The number of values in the head's output."""
        return 1 if self.regresses else len(self.classes)
