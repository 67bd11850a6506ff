"""From a graph to a .tflite file that LiteRT and TFLite Micro both load."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from nnbake.ir import ABSENT, Graph, Op, Tensor
from nnbake.tflite.names import OPERATOR_CODES, TYPE_CODES, options_name
from nnbake.tflite.versions import version

_BUFFER_ALIGNMENT = 16  # the schema asks for it, and the generated Python does not provide it


def write_model(graph: Graph) -> bytes:
    """Tensors are numbered in order of first use; read the result back to learn their indices."""
    writer = _Writer()
    subgraphs = [writer.subgraph(subgraph) for subgraph in (graph, *graph.subgraphs)]
    metadata = [schema.MetadataT(name, writer.buffer(content)) for name, content in graph.metadata.items()]
    model = schema.ModelT(
        version=3,
        operatorCodes=[_operator_code(*key) for key in writer.codes],
        subgraphs=subgraphs,
        description="nnbake",
        buffers=writer.buffers,
        metadata=metadata,
    )
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class _AlignedBuffer(schema.BufferT):
    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(_BUFFER_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def _operator_code(kind: str, stated_version: int) -> schema.OperatorCodeT:
    code = OPERATOR_CODES.get(kind, schema.BuiltinOperator.CUSTOM)
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(code, schema.BuiltinOperator.PLACEHOLDER_FOR_GREATER_OP_CODES),
        customCode=None if kind in OPERATOR_CODES else kind,
        version=stated_version,
        builtinCode=code,
    )


def _stored_bytes(tensor: Tensor) -> bytes:
    if tensor.dtype != "int4":
        return tensor.values.astype(tensor.dtype).tobytes()
    nibbles = np.pad(tensor.values.ravel(), (0, tensor.size % 2)).astype(np.uint8) & 15
    return (nibbles[::2] | nibbles[1::2] << 4).tobytes()


class _Writer:
    def __init__(self) -> None:
        self.buffers = [_AlignedBuffer()]  # number 0 stands for no data
        self.codes: dict[tuple[str, int], int] = {}

    def buffer(self, content: bytes) -> int:
        self.buffers.append(_AlignedBuffer(np.frombuffer(content, np.uint8)))
        return len(self.buffers) - 1

    def subgraph(self, graph: Graph) -> schema.SubGraphT:
        used = [tensor for op in graph.ops for tensor in op.inputs + op.intermediates + op.outputs]
        tensors = [tensor for tensor in dict.fromkeys(graph.inputs + used + graph.outputs) if tensor is not ABSENT]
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
        name = options_name(op.kind) if op.options else None
        return schema.OperatorT(
            opcodeIndex=self.codes.setdefault((op.kind, version(op)), len(self.codes)),
            inputs=[numbers[tensor] for tensor in op.inputs],
            outputs=[numbers[tensor] for tensor in op.outputs],
            intermediates=[numbers[tensor] for tensor in op.intermediates] or None,
            builtinOptionsType=getattr(schema.BuiltinOptions, name or "NONE"),
            builtinOptions=op.options,
        )
