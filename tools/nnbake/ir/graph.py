"""Tensors, operators and graphs. They compare by identity, so they can key a dict."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from nnbake.ir.attributes import Attributes

Shape = tuple[int, ...]

STATE_KEY = "nnbake.state"  # in a graph's metadata: "keep" or "reset", for recurrent state between runs


@dataclass(frozen=True)
class Quantization:
    """real = scale * (value - zero_point): one pair for the tensor, or one for each index along `axis`."""

    scales: tuple[float, ...]  # each exactly a float32
    zero_points: tuple[int, ...]
    axis: int = 0

    @staticmethod
    def of(scale: float, zero_point: int = 0) -> Quantization:
        return Quantization((float(np.float32(scale)),), (int(zero_point),))


@dataclass(eq=False)
class Tensor:
    name: str
    shape: Shape
    dtype: str  # NumPy's name where it has one: "int8", "float32", "int4", "resource"...
    quantization: Quantization | None = None
    data: np.ndarray | None = field(default=None, repr=False)  # constants only; int4 comes widened to int8
    variable: bool = False  # state, which starts as `data` or else as the zero point
    index: int | None = None  # in the file's main subgraph, where the interpreter holds the same values
    elements: np.ndarray | None = field(default=None, repr=False)  # flat positions there, if it holds only some
    shift: int = 0  # where windows overlap, each hop moves the values there up by so many positions

    @property
    def constant(self) -> bool:
        return self.data is not None and not self.variable

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def scale(self) -> float:
        return self.quantization.scales[0] if self.quantization else 0.0

    @property
    def zero_point(self) -> int:
        return self.quantization.zero_points[0] if self.quantization else 0

    @property
    def values(self) -> np.ndarray:
        """This is `data`, for a tensor that is known to have some."""
        assert self.data is not None
        return self.data

    def real_values(self) -> np.ndarray:
        """Return the float32 that a constant stands for."""
        if not self.quantization or self.values.dtype.kind == "f":
            return self.values.astype(np.float32)
        scales, axis = self.quantization.scales, self.quantization.axis
        shape = [len(scales) if n == axis else 1 for n in range(len(self.shape))]
        steps = self.values.astype(np.int64) - np.reshape(self.quantization.zero_points, shape)
        with np.errstate(over="ignore"):  # a vast scale gives infinity, as it does in LiteRT
            return np.asarray(steps.astype(np.float32) * np.reshape(scales, shape).astype(np.float32))


ABSENT = Tensor("absent", (0,), "int8")  # stands for an optional input that was left out


@dataclass(eq=False)
class Op:
    kind: str  # a key of ops.OPERATORS, as "CONV_2D"; lower case if a pass made it; else an unsupported operator
    inputs: list[Tensor]
    outputs: list[Tensor]
    attributes: Attributes = field(default_factory=Attributes)  # read them through their class: Fused.of(op)
    intermediates: list[Tensor] = field(default_factory=list)
    layers: tuple[int, ...] = ()  # positions in the file of the operators that this one stands for
    macs: int = 0  # as the file states them, kept when a pass finds some of them needless

    @property
    def description(self) -> str:
        """Messages call the operator this, as "layer 3 (CONV_2D)"."""
        return f"layer {self.layers[0]} ({self.kind})" if self.layers else self.kind

    @property
    def layer_name(self) -> str:
        """The user's own name for the layer, if the converter kept it, as "dense" from "model/dense/MatMul;..."."""
        path = (self.outputs[0].name if self.outputs else "").partition(";")[0].split("/")
        name = "/".join(path[1:-1] if len(path) > 2 else path).strip("/")
        return "" if re.fullmatch(r"((Stateful)?PartitionedCall|Identity|tfl\.).*", name) else name

    @property
    def computation(self) -> Hashable:
        """This is equal for operators that compute the same function of their inputs, as unrolled time steps do."""
        tensors = [*self.inputs, *self.intermediates, *self.outputs]
        places = {tensor: place for place, tensor in enumerate(tensors)}  # An operator may read one tensor twice.

        def role(tensor: Tensor) -> Hashable:
            is_computed = tensor.data is None and not tensor.variable and tensor is not ABSENT
            return (places[tensor], tensor.shape, tensor.dtype, tensor.quantization) if is_computed else tensor

        return self.kind, self.attributes, len(self.inputs), len(self.outputs), *map(role, tensors)

    def optional(self, position: int) -> Tensor | None:
        present = position < len(self.inputs) and self.inputs[position] is not ABSENT
        return self.inputs[position] if present else None


@dataclass(eq=False)
class Graph:
    ops: list[Op]  # in an order in which they can run
    inputs: list[Tensor]
    outputs: list[Tensor]
    metadata: dict[str, bytes] = field(default_factory=dict)
    subgraphs: list[Graph] = field(default_factory=list)  # the file's others: number n is subgraphs[n - 1]
    signature: str = ""  # if the file offers the graph as a function: its name; the inputs and outputs have theirs

    def copy(self) -> Graph:
        """Return a graph that can be rewritten without changing this one. The arrays of constants are shared."""
        copies = {tensor: replace(tensor) for tensor in self.tensors()} | {ABSENT: ABSENT}

        def copied(tensors: list[Tensor]) -> list[Tensor]:
            return [copies[tensor] for tensor in tensors]

        ops = [
            replace(op, inputs=copied(op.inputs), outputs=copied(op.outputs), intermediates=copied(op.intermediates))
            for op in self.ops
        ]
        subgraphs = [subgraph.copy() for subgraph in self.subgraphs]
        inputs, outputs = copied(self.inputs), copied(self.outputs)
        return replace(self, ops=ops, inputs=inputs, outputs=outputs, metadata=dict(self.metadata), subgraphs=subgraphs)

    def tensors(self) -> list[Tensor]:
        """Return each tensor once, in order of first use."""
        used = [tensor for op in self.ops for tensor in op.inputs + op.intermediates + op.outputs]
        return [tensor for tensor in dict.fromkeys(self.inputs + used + self.outputs) if tensor is not ABSENT]

    def drop_dead_ops(self) -> None:
        """Remove the operators that neither an output nor any state depends on."""
        needed, kept = set(self.outputs), []
        for op in reversed(self.ops):
            sets_state = not op.outputs or any(tensor.variable for tensor in op.outputs)
            if sets_state or needed.intersection(op.outputs):
                needed.update(op.inputs)
                kept.append(op)
        self.ops = kept[::-1]

    def producers(self) -> dict[Tensor, Op]:
        return {tensor: op for op in self.ops for tensor in op.outputs}

    def consumers(self) -> defaultdict[Tensor, list[Op]]:
        readers = defaultdict(list)
        for op in self.ops:
            for tensor in dict.fromkeys(op.inputs):
                readers[tensor].append(op)
        return readers
