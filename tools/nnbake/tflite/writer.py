"""From a graph to a .tflite file that LiteRT and TFLite Micro both load."""

import copy
from collections.abc import Hashable
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nnbake.ir import ABSENT, Graph, Op, Tensor
from nnbake.tflite.names import OPERATOR_CODES, TYPE_CODES
from nnbake.tflite.options import Foreign, written_options
from nnbake.tflite.versions import version

_BUFFER_ALIGNMENT = 16  # the schema asks for it, and the generated Python does not provide it


def write_model(graph: Graph, only_to_run: bool = False) -> bytes:
    """Tensors are numbered in order of first use; read the result back to learn their indices.

    A file that is `only_to_run` in LiteRT is written sooner, with no signature, and with names that mean nothing.
    """
    writer = _SharingWriter() if only_to_run else _Writer()
    subgraphs = [writer.subgraph(subgraph) for subgraph in (graph, *graph.subgraphs)]
    metadata = [schema.MetadataT(name, writer.buffer(content)) for name, content in graph.metadata.items()]
    model = schema.ModelT(
        version=3,
        operatorCodes=writer.codes,
        subgraphs=subgraphs,
        description="nnbake",
        buffers=writer.buffers,
        metadata=metadata,
        signatureDefs=[_signature(graph.signature, subgraphs[0])] if graph.signature and not only_to_run else None,
    )
    return packed(model)


def packed(model: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class AlignedBuffer(schema.BufferT):
    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(_BUFFER_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def _signature(name: str, subgraph: schema.SubGraphT) -> schema.SignatureDefT:
    inputs, outputs = (
        [schema.TensorMapT(subgraph.tensors[index].name, index) for index in ends]
        for ends in (subgraph.inputs, subgraph.outputs)
    )
    return schema.SignatureDefT(inputs, outputs, name, subgraphIndex=0)


def _operator_code(op: Op) -> schema.OperatorCodeT:
    if isinstance(op.attributes, Foreign):
        return op.attributes.code
    code = OPERATOR_CODES.get(op.kind, schema.BuiltinOperator.CUSTOM)
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES),
        customCode=None if op.kind in OPERATOR_CODES else op.kind,
        version=version(op),
        builtinCode=code,
    )


def _stored_bytes(tensor: Tensor) -> bytes:
    if tensor.dtype != "int4":
        return tensor.values.astype(tensor.dtype).tobytes()
    nibbles = np.pad(tensor.values.ravel(), (0, tensor.size % 2)).astype(np.uint8) & 15
    return (nibbles[::2] | nibbles[1::2] << 4).tobytes()


class _Writer:
    def __init__(self) -> None:
        self.buffers = [AlignedBuffer()]  # number 0 stands for no data
        self.codes: list[schema.OperatorCodeT] = []
        self.code_numbers: dict[tuple[object, ...], int] = {}

    def buffer(self, content: bytes) -> int:
        self.buffers.append(AlignedBuffer(np.frombuffer(content, np.uint8)))
        return len(self.buffers) - 1

    def subgraph(self, graph: Graph) -> schema.SubGraphT:
        tensors = graph.tensors()
        numbers = {tensor: number for number, tensor in enumerate(tensors)} | {ABSENT: -1}
        return schema.SubGraphT(
            tensors=[self.tensor(tensor) for tensor in tensors],
            inputs=[numbers[tensor] for tensor in graph.inputs],
            outputs=[numbers[tensor] for tensor in graph.outputs],
            operators=[self.operator(op, numbers) for op in graph.ops],
        )

    def tensor(self, tensor: Tensor) -> schema.TensorT:
        quantization = tensor.quantization and schema.QuantizationParametersT(
            scale=np.array(tensor.quantization.scales, np.float32),
            zeroPoint=np.array(tensor.quantization.zero_points, np.int64),
            quantizedDimension=tensor.quantization.axis,
        )
        return schema.TensorT(
            shape=np.array(tensor.shape, np.int32),
            type=TYPE_CODES[tensor.dtype],
            buffer=0 if tensor.data is None else self.buffer(_stored_bytes(tensor)),
            name=tensor.name,
            quantization=quantization,
            isVariable=tensor.variable,
        )

    def operator(self, op: Op, numbers: dict[Tensor, int]) -> schema.OperatorT:
        operator = self.unconnected(op)
        operator.inputs = [numbers[tensor] for tensor in op.inputs]
        operator.outputs = [numbers[tensor] for tensor in op.outputs]
        operator.intermediates = [numbers[tensor] for tensor in op.intermediates] or None
        return operator

    def unconnected(self, op: Op) -> schema.OperatorT:
        """Return the operator's code and options, without its tensors."""
        if isinstance(op.attributes, Foreign):
            operator = copy.copy(op.attributes.operator)
        else:
            operator = schema.OperatorT()
            operator.builtinOptionsType, operator.builtinOptions = written_options(op)
        operator.opcodeIndex = self.code_number(_operator_code(op))
        return operator

    def code_number(self, code: schema.OperatorCodeT) -> int:
        number = self.code_numbers.setdefault(tuple(vars(code).values()), len(self.codes))
        if number == len(self.codes):
            self.codes.append(code)
        return number


class _SharedTable:
    """It is packed once, however many parts of the file refer to it."""

    def __init__(self, table: Any) -> None:
        self._table, self._offset = table, 0

    def Pack(self, builder: flatbuffers.Builder) -> int:
        self._offset = self._offset or self._table.Pack(builder)
        return self._offset


class _SharingWriter(_Writer):
    """Packing tables in Python is slow, and those of unrolled steps differ in little but their names."""

    def __init__(self) -> None:
        super().__init__()
        self.tensors: dict[Hashable, _SharedTable] = {}
        self.operators: dict[Hashable, schema.OperatorT] = {}

    def tensor(self, tensor: Tensor) -> Any:
        if tensor.data is not None:
            return super().tensor(tensor)
        key = tensor.shape, tensor.dtype, tensor.quantization, tensor.variable
        if key not in self.tensors:
            self.tensors[key] = _SharedTable(super().tensor(tensor))
        return self.tensors[key]

    def unconnected(self, op: Op) -> schema.OperatorT:
        if isinstance(op.attributes, Foreign):  # Its options are not among its attributes' values.
            return super().unconnected(op)
        if (key := op.computation) not in self.operators:
            operator = self.operators[key] = super().unconnected(op)
            operator.builtinOptions = operator.builtinOptions and _SharedTable(operator.builtinOptions)
        return copy.copy(self.operators[key])
