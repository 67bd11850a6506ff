"""Refusing a model, with every cause at once and what to do about it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from nnbake.common.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.floats import FLOAT_CHECKS, is_float
from nnbake.ir.ops.lstm import LSTM
from nnbake.ir.ops.movement import JOINS, MOVABLE_TYPES
from nnbake.ir.ops.operator import Check
from nnbake.ir.ops.plain_integers import is_plain_integer

_RECURRENT = "if it is a recurrent layer, give nnbake the Keras or ONNX model itself"
_KEEPERS_OF_STATE = ("SVDF", LSTM)
_ACCELERATORS = {"Custom:edgetpu-custom-op": "the Edge TPU compiler", "Custom:ethos-u": "Arm's Vela"}
_INPUT_TYPES = tuple(dtype for dtype in MOVABLE_TYPES if dtype != "bool")
_EMPTY = "its input or output is empty"
_LAYERS_SHOWN = 6


def check_support(graph: Graph) -> None:
    causes: defaultdict[str, list[Op]] = defaultdict(list)
    doubtful: set[Tensor] = set()  # whatever depends on a refused operator
    verdicts: dict[Hashable, list[str]] = {}
    for op in graph.ops:
        if (computation := op.computation) not in verdicts:
            verdicts[computation] = [export] if (export := _wrong_export(op)) else broken_rules(op)
        found = verdicts[computation]
        if not _is_knock_on(op, doubtful.intersection(op.inputs)):
            for cause in found:
                causes[cause].append(op)
        if found or doubtful.intersection(op.inputs):
            doubtful.update(op.outputs)
    lines = [f"{_layers(ops)}: {cause}" for cause, ops in causes.items()] + list(_tensor_faults(graph))
    if lines:
        raise BadInput("\n  ".join(["the model cannot be compiled:", *lines]))


def rule(check: Check) -> str:
    return " ".join(str(check.__doc__).split())


def _is_knock_on(op: Op, doubtful: set[Tensor]) -> bool:
    """Say whether the operator may only be at fault for what a refused one gives it: a shape, an index or a type."""
    if op.kind not in OPERATORS or op.kind == "WHILE":
        return False
    ordinary = all(tensor.size and (tensor.quantization or tensor.dtype == "float32") for tensor in doubtful)
    return bool(doubtful) and (op.kind == "SHAPE" or not ordinary)


def _wrong_export(op: Op) -> str | None:
    """Return any cause that lies in how the model was converted. Beside it, an operator's own rules are noise."""
    if op.kind == "WHILE" or op.kind.startswith("FlexTensorList"):
        return f"this loop cannot be unrolled, as its turns or shapes are only known when the model runs; {_RECURRENT}"
    if op.kind.startswith("Flex"):
        return "Flex operators need the whole of TensorFlow; rewrite the layer with the supported operators"
    if compiler := _ACCELERATORS.get(op.kind):
        return f"the model was compiled for an accelerator, by {compiler}; give the .tflite from before that step"
    return None


def broken_rules(op: Op) -> list[str]:
    if op.kind not in OPERATORS:
        return ["not supported; `python -m nnbake.report.operators` lists the operators that are"]
    if is_plain_integer(op):
        return [] if op.outputs[0].size else [_EMPTY]
    if (condition := OPERATORS[op.kind].folded_if) and not is_float(op):  # it would be gone by now, had it met this
        return [condition]
    ends = op.outputs, op.inputs if op.kind in JOINS else op.inputs[:1]
    if not all(any(tensor.size for tensor in end) for end in ends):
        return [_EMPTY]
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
    """Name the operators and the user's layers, as: layers 0, 2 (CONV_2D), 5 (SOFTMAX), in "stem", "head"."""
    by_kind = defaultdict(list)
    for op in ops:
        by_kind[op.kind].append(str(op.layers[0]))
    parts = [f"{_first_few(numbers)} ({kind})" for kind, numbers in by_kind.items()]
    if names := list(dict.fromkeys(f'"{op.layer_name}"' for op in ops if op.layer_name)):
        parts.append(f"in {_first_few(names)}")
    return f"{'layers' if len(ops) > 1 else 'layer'} {', '.join(parts)}"


def _first_few(items: list[str]) -> str:
    more = f" and {len(items) - _LAYERS_SHOWN} more" if len(items) > _LAYERS_SHOWN else ""
    return ", ".join(items[:_LAYERS_SHOWN]) + more
