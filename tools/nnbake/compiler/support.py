"""Refusing a model, with every cause at once and what to do about it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from nnbake.common.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.floats import FLOAT_CHECKS, is_float
from nnbake.ir.ops.lstm import LSTM
from nnbake.ir.ops.movement import JOINS, MOVABLE_TYPES
from nnbake.ir.ops.operator import Check

_QUANTIZE = "run `nnbake quantize MODEL.keras --data SAMPLES -o OUT.tflite` on the Keras model"
_KEEPERS_OF_STATE = ("SVDF", LSTM)
_ACCELERATORS = {"Custom:edgetpu-custom-op": "the Edge TPU compiler", "Custom:ethos-u": "Arm's Vela"}
_INPUT_TYPES = tuple(dtype for dtype in MOVABLE_TYPES if dtype != "bool")
_LAYERS_SHOWN = 6


def check_support(graph: Graph) -> None:
    causes: defaultdict[str, list[Op]] = defaultdict(list)
    for op in graph.ops:
        for cause in [export] if (export := _wrong_export(op)) else _broken_rules(op):
            causes[cause].append(op)
    lines = [f"{_layers(ops)}: {cause}" for cause, ops in causes.items()] + list(_tensor_faults(graph))
    if lines:
        raise BadInput("\n  ".join(["the model cannot be compiled:", *lines]))


def rule(check: Check) -> str:
    return " ".join(str(check.__doc__).split())


def _wrong_export(op: Op) -> str | None:
    """Return any cause that lies in how the model was converted. Beside it, an operator's own rules are noise."""
    if op.kind == "WHILE" or op.kind.startswith("FlexTensorList"):
        return f"this is an LSTM or GRU exported as a WHILE loop or with Flex operators; to fuse it, {_QUANTIZE}"
    if op.kind.startswith("Flex"):
        return "Flex operators need the whole of TensorFlow; rewrite the layer with the supported operators"
    if compiler := _ACCELERATORS.get(op.kind):
        return f"the model was compiled for an accelerator, by {compiler}; give the .tflite from before that step"
    return None


def _broken_rules(op: Op) -> list[str]:
    if op.kind not in OPERATORS:
        return ["not supported; docs/operators.md lists the operators that are"]
    if (condition := OPERATORS[op.kind].folded_if) and not is_float(op):  # it would be gone by now, had it met this
        return [condition]
    ends = op.outputs, op.inputs if op.kind in JOINS else op.inputs[:1]
    if not all(any(tensor.size for tensor in end) for end in ends):
        return ["its input or output is empty"]
    broken, undecided = [], []
    for check in FLOAT_CHECKS[op.kind] if is_float(op) else OPERATORS[op.kind].checks:
        try:
            if not check(op):
                broken.append(rule(check))
        except (ArithmeticError, AssertionError, IndexError, TypeError, ValueError):
            undecided.append(rule(check))  # most likely for the very fault that another check names
    return broken or undecided


def _tensor_faults(graph: Graph) -> Iterator[str]:
    for role, tensors, types in (("input", graph.inputs, _INPUT_TYPES), ("output", graph.outputs, MOVABLE_TYPES)):
        for number, tensor in enumerate(tensors):
            if tensor.dtype not in types:
                yield f"{role} {number} is {tensor.dtype}, and must be one of {', '.join(types)}"
            elif not tensor.size:
                yield f"{role} {number} is empty"
    readers = [(tensor, op.kind) for op in graph.ops for tensor in op.inputs if tensor is not ABSENT]
    uses = Counter([tensor for tensor, _ in readers] + graph.outputs)
    keepers = {tensor for tensor, kind in readers if kind in _KEEPERS_OF_STATE}
    for tensor, count in uses.items():
        if tensor.variable and tensor.index is not None and (count > 1 or tensor not in keepers):
            yield f"the state tensor '{tensor.name}' must belong to one LSTM or SVDF, and be used nowhere else"


def _layers(ops: list[Op]) -> str:
    """Name the operators, as in "layers 0, 2 (CONV_2D), 5 (SOFTMAX)"."""
    by_kind = defaultdict(list)
    for op in ops:
        by_kind[op.kind].append(str(op.layers[0]))
    parts = []
    for kind, numbers in by_kind.items():
        more = f" and {len(numbers) - _LAYERS_SHOWN} more" if len(numbers) > _LAYERS_SHOWN else ""
        parts.append(f"{', '.join(numbers[:_LAYERS_SHOWN])}{more} ({kind})")
    return f"{'layers' if len(ops) > 1 else 'layer'} {', '.join(parts)}"
