"""Any function from bytes to bytes is a table of 256 entries, which LiteRT itself fills.

Its tables come from the host's exp and tanh, so no formula of ours could promise the same last bit.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from nnbake.common.errors import BadInput
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops import BINARY, UNARY
from nnbake.ir.ops.activations import ROOTS
from nnbake.ir.problems import Lookup, Lowered, View
from nnbake.reference import run_reference
from nnbake.tflite import write_model

_BYTES = np.arange(256, dtype=np.uint8)


def can_tabulate(op: Op) -> bool:
    """Say whether LiteRT gives a result for every input of an element-wise operator. It stops at a divisor of 0."""
    return op.kind in UNARY + BINARY and (op.kind != "DIV" or op.inputs[1].constant or op.inputs[1].dtype == "float32")


def table_input(op: Op) -> Tensor | None:
    """The one computed input, if the operator maps each of its bytes to a byte in the same way."""
    computed = {tensor for tensor in op.inputs if not (tensor.constant and tensor.size == 1)}
    if not can_tabulate(op) or len(computed) != 1:
        return None
    (source,) = computed
    return source if source.itemsize == op.outputs[0].itemsize == 1 else None


def evaluate(ops: list[Op], values: np.ndarray) -> np.ndarray:
    """What element-wise operators make of each of these values, given as the input of the first."""
    source = table_input(ops[0]) or ops[0].inputs[0]
    tensors = dict.fromkeys(tensor for op in ops for tensor in op.inputs + op.outputs)
    flat = {tensor: replace(tensor, name="", shape=(1,)) for tensor in tensors if tensor.constant}
    flat |= {t: Tensor("", values.shape, t.dtype, t.quantization) for t in tensors if t is source or not t.constant}
    chain = [replace(op, inputs=[flat[t] for t in op.inputs], outputs=[flat[op.outputs[0]]]) for op in ops]
    chain = [step for op in chain for step in _without_negative_roots(op)]
    try:
        model = write_model(Graph(chain, [flat[source]], chain[-1].outputs))
        return _output_of(model, values.tobytes(), values.dtype.name).copy()
    except BadInput as error:
        layers = ", ".join(f"{op.layers[0]} ({op.kind})" for op in ops)
        raise BadInput(f"the model cannot be compiled:\n  layer {layers}: {error}") from error


@lru_cache(64)  # Unrolled steps ask for the same few tables again and again.
def _output_of(model: bytes, values: bytes, dtype: str) -> np.ndarray:
    return run_reference(model, [[np.frombuffer(values, dtype)]])[0].outputs[0]


def _without_negative_roots(op: Op) -> list[Op]:
    """A table needs an entry for every input, even those at which LiteRT stops."""
    source = op.inputs[0]
    if op.kind not in ROOTS or not source.quantization:
        return [op]
    zero, clamped = replace(source, shape=(1,), data=np.array([source.zero_point], source.dtype)), replace(source)
    return [Op("MAXIMUM", [source, zero], [clamped], layers=op.layers), replace(op, inputs=[clamped])]


def lookup(ops: list[Op], source: Tensor, output: Tensor) -> Lowered:
    table = evaluate(ops, _BYTES.view(source.dtype))
    if np.array_equal(table.view(np.uint8), _BYTES):
        return [View(output, source)]
    return [Lookup(source, output, table, label="+".join(op.kind for op in ops))]
