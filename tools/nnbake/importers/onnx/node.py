"""One ONNX node as its importer sees it: its inputs and attributes, and the means to add operators for it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from nnbake.importers.builder import append, floats, integers
from nnbake.importers.onnx.values import Constant, Layout, Run, Value, View
from nnbake.ir import Graph, Quantization, Shape, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.logic import COMPARISONS
from nnbake.ir.ops.movement import check_size, moved
from nnbake.ir.ops.operator import require

_GIVE_BOOL = (*COMPARISONS, "LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT")
_TAKE_OTHER_TYPES = ("QUANTIZE", "DEQUANTIZE", "CAST", "ARG_MAX", "ARG_MIN", "SELECT_V2", "FLOOR_MOD")


@dataclass
class Target:
    """The graph that is being built, and what all nodes share."""

    graph: Graph
    grids: dict[Tensor, Quantization] = field(default_factory=dict)  # of float constants that were stored as integers
    copies: dict[tuple[Tensor, tuple[Run, ...], Shape], Tensor] = field(default_factory=dict)  # in other layouts


@dataclass
class Node:
    target: Target
    name: str
    kind: str = ""
    opset: int = 0
    inputs: Sequence[Value | None] = ()  # None is an optional input that was left out
    attributes: dict[str, Any] = field(default_factory=dict)
    used: Sequence[bool] = ()  # for each output, whether anything reads it
    parts: Counter[str] = field(default_factory=Counter)

    def optional(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def input(self, position: int) -> Value:
        value = self.optional(position)
        if value is None:
            raise ValueError(f"its input number {position + 1} is missing")
        return value

    def constant(self, position: int, what: str) -> Constant:
        value = self.input(position)
        if not isinstance(value, Constant):
            raise ValueError(f"its {what} must be constant, and not computed when the model runs")
        return value

    def setting(self, name: str, position: int, default: Any = None) -> Any:
        """Return a number or a list that older opsets give as an attribute, and newer ones as an input."""
        if self.optional(position) is None:
            return self.attributes.get(name, default)
        return self.constant(position, name).array.tolist()

    def axis(self, default: int) -> int:
        return normalize_axis_index(self.attributes.get("axis", default), len(self.input(0).shape))

    def emit(self, kind: str, *inputs: Tensor | Sequence[Any] | int, **attributes: Any) -> Tensor:
        """Add an operator and return its output. An input that is no tensor becomes an int32 constant."""
        name = self._part_name(kind.lower())
        tensors = [x if isinstance(x, Tensor) else integers(f"{name}/setting", x) for x in inputs]
        operator = OPERATORS[kind]
        output = append(self.target.graph, kind, name, *tensors, attributes=operator.attributes(**attributes))
        if operator.move or kind == "MAX_POOL_2D":
            source = moved(self.target.graph.ops[-1])[0]
            output.dtype, output.quantization = source.dtype, source.quantization
        elif kind in _GIVE_BOOL:
            output.dtype = "bool"
        elif kind not in _TAKE_OTHER_TYPES:
            for x in inputs:
                if isinstance(x, Tensor):
                    require(x.dtype == "float32", f"it computes on {x.dtype}, and only float is supported")
        return output

    def tensor(self, value: Value, layout: Layout) -> Tensor:
        """Return a tensor that holds the value in this layout."""
        shape = tuple(1 if axis is None else value.shape[axis] for axis in layout)
        return self.stored(self.transposed(value, [axis for axis in layout if axis is not None]), shape)

    def stored(self, value: Value, shape: Shape | None = None) -> Tensor:
        """Return a tensor that holds the elements in ONNX's order, with the value's shape or with this one."""
        shape = value.shape if shape is None else shape
        if isinstance(value, Constant):
            return self._constant(value.reshaped(shape))
        key = value.tensor, value.runs, shape
        if key not in self.target.copies:
            self.target.copies[key] = self._reshape(self._in_order(value, shape), shape)
        return self.target.copies[key]

    def transposed(self, value: Value, order: Sequence[int]) -> Value:
        if isinstance(value, View) and value.runs_by_axis() is None:
            value = View.of(self.stored(value))
        return value.transposed(order)

    def view(self, value: Value) -> View:
        return value if isinstance(value, View) else View.of(self.stored(value))

    def elementwise(self, kind: str, value: Value, *others: Tensor, **attributes: Any) -> View:
        """Apply an operator to the elements as they are stored."""
        view = self.view(value)
        return replace(view, tensor=self.emit(kind, view.tensor, *others, **attributes))

    def _in_order(self, view: View, shape: Shape) -> Tensor:
        source, runs = view.tensor, view.runs
        if len(runs) <= 1:
            return source
        layout = view.known_layout
        if layout and None not in layout and view.shape == shape:
            return self.emit("TRANSPOSE", source, [layout.index(axis) for axis in range(len(layout))])
        as_stored = sorted(runs, key=lambda run: -run.stride)
        source = self._reshape(source, tuple(run.length for run in as_stored))
        return self.emit("TRANSPOSE", source, [as_stored.index(run) for run in runs])

    def _reshape(self, tensor: Tensor, shape: Shape) -> Tensor:
        return tensor if tensor.shape == shape else self.emit("RESHAPE", tensor, shape)

    def _constant(self, constant: Constant) -> Tensor:
        check_size(constant.shape)
        name, array = self._part_name("constant"), constant.array
        if array.dtype.kind in "iub":
            return Tensor(name, array.shape, array.dtype.name, data=np.array(array, order="C"))
        tensor = floats(name, array)
        if constant.grid:
            self.target.grids[tensor] = constant.grid
        return tensor

    def _part_name(self, part: str) -> str:
        """Names differ, because the quantizer gives one scale to all tensors of one name."""
        self.parts[part] += 1
        return f"{self.name}/{part}" + (f"_{self.parts[part]}" if self.parts[part] > 1 else "")


Importer = Callable[[Node], Value | Sequence[Value | None]]  # it gives the node's outputs; None is one that is unread
