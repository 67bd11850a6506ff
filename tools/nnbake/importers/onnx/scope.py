"""The names of one ONNX graph, with the values that they have so far."""

from collections import ChainMap
from dataclasses import dataclass, field

from nnbake.importers.onnx.library import onnx
from nnbake.importers.onnx.values import Value


@dataclass(frozen=True)
class Refusal:
    """This stands for the outputs of a node that cannot be imported, and for all that is computed from them.

    It is reported only if it reaches an output of the model, so the user hears of the cause and not of its effects.
    """

    node: str
    reason: str


@dataclass
class Scope:
    opset: int
    prefix: str = ""  # inside a function, the name of the node that calls it
    arguments: dict[str, onnx.AttributeProto] = field(default_factory=dict)  # the attributes of that node
    values: ChainMap[str, Value | Refusal] = field(default_factory=ChainMap)
    producers: dict[str, onnx.NodeProto] = field(default_factory=dict)
    depth: int = 0

    def __getitem__(self, name: str) -> Value | Refusal:
        if name not in self.values:
            raise ValueError(f"it reads '{name}', which nothing before it writes")
        return self.values[name]

    def inner(self) -> "Scope":
        """Return the scope of a branch or of a loop's body, which sees the names of this one."""
        return Scope(self.opset, self.prefix, self.arguments, self.values.new_child(), depth=self.depth + 1)
