"""From the flatbuffer to a graph, trusting none of its lengths and indices."""

import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nnbake.common.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op, Quantization, Tensor, limits
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.windows import Padding
from nnbake.tflite.names import OPERATOR_NAMES, TYPE_NAMES
from nnbake.tflite.options import LAYOUTS, Foreign, read_options

T = TypeVar("T")

_TABLE_COST = 32  # of the allowance, for a small table in a vector

_NUMPY_TYPES = {"bool", "float16", "float32", "float64", "complex64", "complex128"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}


@dataclass(frozen=True)
class Signature:
    name: str
    subgraph: int
    names: dict[Tensor, str]  # of its inputs and outputs, as the model's author knows them


@dataclass(frozen=True)
class Parsed:
    graph: Graph  # subgraph 0, which holds the others; its shapes are as the file states them
    paddings: dict[Op, Padding]  # the convolutions and pools, whose margins must wait until shapes are known
    tensors: list[list[Tensor]]  # all those of each subgraph, used or not
    signatures: list[Signature]


def parse(data: bytes) -> Parsed:
    with reporting_damage():
        return _Parser(data).model()


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except (struct.error, TypeError, ValueError, IndexError, OverflowError) as error:
        # How flatbuffers and NumPy report an offset that leaves the file.
        raise BadInput("it is cut short or damaged: a part of it lies outside the file") from error


def _pick(items: Sequence[T], index: int, what: str) -> T:
    if not 0 <= index < len(items):
        raise BadInput(f"it is damaged: it refers to {what} {index}, and has {len(items)}")
    return items[index]


def _widen_int4(packed: np.ndarray, count: int) -> np.ndarray:
    signed = packed.view(np.int8)
    return np.stack([signed << 4 >> 4, signed >> 4], axis=1).ravel()[:count]


class _Parser:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.root = schema.Model.GetRootAs(data, 0)
        self.buffers = range(self.root.BuffersLength())
        # Tables may share one vector, so a small file could otherwise take any time to read.
        self.allowance = 4 * len(data) + 100_000
        self.paddings: dict[Op, Padding] = {}
        self.tensors: list[list[Tensor]] = []

    def model(self) -> Parsed:
        root = self.root
        if root.Version() != 3:
            raise BadInput(f"its schema version is {root.Version()}, and only 3 exists")
        count = limits.within(root.SubgraphsLength(), limits.SUBGRAPHS, "subgraphs")
        if not count:
            raise BadInput("it holds no graph")
        tables = [root.Subgraphs(number) for number in range(count)]
        limits.within(sum(table.OperatorsLength() for table in tables), limits.OPERATORS, "operators")
        limits.within(sum(table.TensorsLength() for table in tables), limits.TENSORS, "tensors")
        limits.within(len(self.buffers), limits.BUFFERS, "buffers")
        self.spend(sum(self.buffer(index).size for index in self.buffers))
        limits.within(
            root.ExternalBuffersLength() + root.ExternalBufferGroupsLength(), limits.BUFFERS, "external buffers"
        )
        codes = limits.within(root.OperatorCodesLength(), limits.OPERATORS, "kinds of operator")
        kinds = [self.kind(root.OperatorCodes(index)) for index in range(codes)]
        graphs = [self.graph(table, kinds, is_main=table is tables[0]) for table in tables]
        main = graphs[0]
        main.subgraphs = graphs[1:]
        for index in range(limits.within(root.MetadataLength(), limits.TENSORS, "metadata entries")):
            entry = root.Metadata(index)
            content = self.buffer(entry.Buffer())
            self.spend(content.size)
            main.metadata[self.text(entry.Name())] = content.tobytes()
        count = limits.within(root.SignatureDefsLength(), limits.SUBGRAPHS, "signatures")
        signatures = [self.signature(root.SignatureDefs(index)) for index in range(count)]
        return Parsed(main, self.paddings, self.tensors, signatures)

    def signature(self, table: Any) -> Signature:
        tensors = _pick(self.tensors, table.SubgraphIndex(), "subgraph")
        self.spend(_TABLE_COST * (table.InputsLength() + table.OutputsLength()))
        ends = [*map(table.Inputs, range(table.InputsLength())), *map(table.Outputs, range(table.OutputsLength()))]
        names: dict[Tensor, str] = {}
        for end in ends:
            names.setdefault(_pick(tensors, end.TensorIndex(), "tensor"), self.text(end.Name()))
        return Signature(self.text(table.SignatureKey()), table.SubgraphIndex(), names)

    def spend(self, count: int) -> None:
        self.allowance -= count
        if self.allowance < 0:
            raise BadInput("it is damaged: its parts overlap")

    def text(self, raw: bytes | None) -> str:
        """Return a name that is safe to print in a terminal."""
        self.spend(len(raw or b""))
        return "".join(c if c.isprintable() else "?" for c in (raw or b"")[:200].decode(errors="replace"))

    def numbers(self, vector: np.ndarray | int) -> list[Any]:
        if isinstance(vector, int):  # the schema module's word for an absent vector
            return []
        self.spend(vector.nbytes)
        return vector.tolist()

    def kind(self, table: Any) -> str:
        code = max(table.BuiltinCode(), table.DeprecatedBuiltinCode())
        if code != schema.BuiltinOperator.CUSTOM:
            return OPERATOR_NAMES.get(code, f"OPERATOR_{code}")
        name = self.text(table.CustomCode())
        # Lower-case names belong to the passes, and the schema's names to the built-in operators.
        return f"Custom:{name}" if name.islower() or name.isupper() or not name else name

    def buffer(self, index: int) -> np.ndarray:
        table = self.root.Buffers(_pick(self.buffers, index, "buffer"))
        if table.Offset() > 1:  # stored after the flatbuffer
            if table.Offset() + table.Size() > len(self.data):
                raise BadInput(
                    "its weights are stored after the graph, and the file ends before them: "
                    "it is cut short, or was saved without them"
                )
            return np.frombuffer(self.data, np.uint8, table.Size(), table.Offset())
        return table.DataAsNumpy() if table.DataLength() else np.empty(0, np.uint8)

    def graph(self, table: Any, kinds: list[str], is_main: bool) -> Graph:
        tensors = [self.tensor(table.Tensors(n), n if is_main else None) for n in range(table.TensorsLength())]
        self.tensors.append(tensors)

        def listed(vector: np.ndarray | int, optional: bool = False) -> list[Tensor]:
            return [ABSENT if optional and n == -1 else _pick(tensors, n, "tensor") for n in self.numbers(vector)]

        ops = []
        for position in range(table.OperatorsLength()):
            operator = table.Operators(position)
            kind = _pick(kinds, operator.OpcodeIndex(), "operator code")
            inputs, outputs = listed(operator.InputsAsNumpy(), optional=True), listed(operator.OutputsAsNumpy())
            intermediates = listed(operator.IntermediatesAsNumpy())
            ops.append(Op(kind, inputs, outputs, intermediates=intermediates, layers=(position,)))
            self.add_attributes(ops[-1], operator)
        return Graph(ops, listed(table.InputsAsNumpy()), listed(table.OutputsAsNumpy()))

    def add_attributes(self, op: Op, operator: Any) -> None:
        if op.kind not in OPERATORS:
            op.attributes = self.foreign(operator)
        elif layout := LAYOUTS.get(op.kind):
            table, options = operator.BuiltinOptions(), layout.options_class()  # missing options take their defaults
            if table and operator.BuiltinOptionsType() == layout.code:
                options = self.paid_for(layout.options_class.InitFromBuf(table.Bytes, table.Pos))
            if padding := read_options(op, options):
                self.paddings[op] = padding

    def foreign(self, table: Any) -> Foreign:
        code = self.paid_for(schema.OperatorCodeT.InitFromObj(self.root.OperatorCodes(table.OpcodeIndex())))
        operator = schema.OperatorT.InitFromObj(table)
        if operator.largeCustomOptionsOffset > 1:  # they are stored after the flatbuffer
            size, offset = operator.largeCustomOptionsSize, operator.largeCustomOptionsOffset
            operator.customOptions = np.frombuffer(self.data, np.uint8, size, offset)
            operator.largeCustomOptionsSize = operator.largeCustomOptionsOffset = 0
        for record in filter(None, (operator, operator.builtinOptions, operator.builtinOptions2)):
            self.paid_for(record)
        return Foreign(code=code, operator=operator)

    def paid_for(self, record: T) -> T:
        """Count the strings and vectors of one of the schema's objects against the allowance."""
        self.spend(sum(len(value) for value in vars(record).values() if isinstance(value, bytes | np.ndarray)))
        return record

    def tensor(self, table: Any, index: int | None) -> Tensor:
        name = self.text(table.Name())
        shape = tuple(self.numbers(table.ShapeAsNumpy()))
        limits.within(len(shape), limits.RANK, f"dimensions in tensor '{name}'")
        dtype = TYPE_NAMES.get(table.Type(), f"type {table.Type()}")
        tensor = Tensor(name, shape, dtype, self.quantization(table.Quantization()), None, table.IsVariable(), index)
        stored = self.buffer(number) if (number := table.Buffer()) else np.empty(0)
        if table.ExternalBuffer():
            raise BadInput(
                f"the values of tensor '{name}' are in an external buffer, a separate file that nnbake does not read. "
                "Convert the model again with its weights inside the .tflite"
            )
        self.spend(_TABLE_COST * table.VariantTensorsLength())
        if table.Sparsity() is not None:
            self.spend(_TABLE_COST * table.Sparsity().DimMetadataLength())
            tensor.dtype = f"sparse {dtype}"
        if stored.size:
            tensor.data = self.values(tensor, stored)
        return tensor

    def quantization(self, table: Any) -> Quantization | None:
        if table is None or not (scales := self.numbers(table.ScaleAsNumpy())):
            return None
        zero_points = self.numbers(table.ZeroPointAsNumpy())
        if len(zero_points) != len(scales):
            raise BadInput(f"it is damaged: a tensor has {len(scales)} scales and {len(zero_points)} zero points")
        return Quantization(tuple(scales), tuple(zero_points), table.QuantizedDimension())

    def values(self, tensor: Tensor, stored: np.ndarray) -> np.ndarray:
        if tensor.dtype != "int4" and tensor.dtype not in _NUMPY_TYPES:
            return stored  # only ever refused, by the name of its type
        count = math.prod(tensor.shape)
        needed = ceil_div(count, 2) if tensor.dtype == "int4" else tensor.nbytes
        if min(tensor.shape, default=0) < 0 or stored.size != needed:
            raise BadInput(
                f"it is damaged: tensor '{tensor.name}' is {tensor.dtype}{list(tensor.shape)} "
                f"and holds {stored.size:,} bytes"
            )
        if tensor.dtype == "int4":
            self.spend(stored.size)
            return _widen_int4(stored, count).reshape(tensor.shape)
        return stored.view(tensor.dtype).reshape(tensor.shape)
