"""Changes to a file that add operators, so that it has to be written anew and its layers get other numbers."""

from dataclasses import replace

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.ir import Attributes, Fused, Graph, Op, Tensor, limits
from nnbake.ir.checker import explaining_misfits
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.binary import quotient_shifts_fit
from nnbake.ir.ops.checks import known_activation
from nnbake.ir.ops.variables import CallOnceAttributes
from nnbake.ir.ops.windows import apply_padding
from nnbake.ir.unroll import unrolled
from nnbake.tflite.parser import Parsed, reporting_damage
from nnbake.tflite.writer import write_model

Rewritten = tuple[bytes, str]  # the new file, and a phrase for the user


def without_loops(parsed: Parsed) -> Rewritten | None:
    loops = sum(op.kind == "WHILE" for op in parsed.graph.ops)
    if not loops or not (graph := unrolled(parsed.graph, parsed.paddings)):
        return None
    if len(graph.ops) > limits.OPERATORS:
        raise BadInput(
            f"its loops unroll to {len(graph.ops):,} operators, and the limit is {limits.OPERATORS:,}; "
            "give nnbake the Keras or ONNX model itself, in which an LSTM stays one operator"
        )
    # The loops' own subgraphs are emptied, as LiteRT would refuse the operators on lists in them.
    kept = {CallOnceAttributes.of(op).subgraph for op in graph.ops if op.kind == "CALL_ONCE"}
    subgraphs = [each if number in kept else Graph([], [], []) for number, each in enumerate(graph.subgraphs, 1)]
    for op in (op for subgraph in subgraphs for op in subgraph.ops if op in parsed.paddings):
        with explaining_misfits(op):
            apply_padding(op, parsed.paddings[op])
    phrase = f"unrolled {loops} WHILE {'loops' if loops > 1 else 'loop'}"
    return _written(replace(graph, subgraphs=subgraphs if kept else []), phrase)


def with_float_quotients(graph: Graph) -> Rewritten | None:
    """For some scales, LiteRT's integer DIV shifts by 32 bits or more, and small quotients come out as vast ones."""
    unsound = [op for op in graph.ops if op.kind == "DIV" and _shifts_too_far(op)]
    if not unsound:
        return None
    ops = [new for op in graph.ops for new in (_float_quotient(op) if op in unsound else [op])]
    layers = ", ".join(str(op.layers[0]) for op in unsound)
    return _written(replace(graph, ops=ops), f"moved the division of layer {layers} to float32, as LiteRT's overflows")


def _shifts_too_far(op: Op) -> bool:
    is_whole = len(op.inputs) == 2 and len(op.outputs) == 1 and all(tensor.size for tensor in op.inputs)
    return is_whole and known_activation(op) and not quotient_shifts_fit(op)


def _float_quotient(op: Op) -> list[Op]:
    """LiteRT's QUANTIZE is only defined within int32, so the quotient is kept finite and then within the output."""
    (dividend, divisor), output, ops = op.inputs, op.outputs[0], list[Op]()

    def step(kind: str, *operands: Tensor | float, attributes: Attributes | None = None) -> Tensor:
        inputs = [
            x if isinstance(x, Tensor) else Tensor("", (), "float32", data=np.array(x, "float32")) for x in operands
        ]
        result = Tensor(output.name, np.broadcast_shapes(*(tensor.shape for tensor in inputs)), "float32")
        ops.append(Op(kind, inputs, [result], attributes or OPERATORS[kind].attributes()))
        return result

    nonzero = step("DEQUANTIZE", divisor)
    if not divisor.constant:
        nonzero = step("ADD", nonzero, divisor.scale * 2**-26)  # too little to change any value but 0
    quotient = step("DIV", step("DEQUANTIZE", dividend), nonzero, attributes=Fused.of(op))
    reach = output.scale * 2**17
    clamped = step("MINIMUM", step("MAXIMUM", quotient, -reach), reach)
    return [*ops, Op("QUANTIZE", [clamped], [output])]


def _written(graph: Graph, phrase: str) -> Rewritten | None:
    """A constant of a type that nnbake does not decode cannot be written. The model is then refused as it is."""
    constants = (tensor for each in (graph, *graph.subgraphs) for tensor in each.tensors() if tensor.data is not None)
    if any(tensor.dtype not in ("int4", tensor.values.dtype.name) for tensor in constants):
        return None
    with reporting_damage():
        return write_model(graph), phrase
