"""Refusing a model, with every cause at once and what to do about it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from nnbake.errors import BadInput
from nnbake.ir import ABSENT, Graph, Op
from nnbake.ops.movement import MOVABLE_TYPES
from nnbake.ops.registry import OPERATORS, Check
from nnbake.tflite.movement import JOINS
from nnbake.tflite.resolve import INDEX_ARITHMETIC

# Operators that are gone before the checks, unless they break this rule.
FOLDED = {
    **dict.fromkeys(
        sorted({"SHAPE", *INDEX_ARITHMETIC} - {"ADD", "MAXIMUM", "MINIMUM", "MUL", "SUB", "SUM"}),
        "it must work on shapes or other int32 or int64 values that are known when compiling",
    ),
    **dict.fromkeys(
        ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE"),
        "a variable must keep one type and shape, and be assigned before it is first read",
    ),
    "CALL_ONCE": "it must come first, and its subgraph must do nothing but assign constants to variables",
}

_QUANTIZE = "run `nnbake quantize MODEL.keras --data SAMPLES -o OUT.tflite` on the Keras model"
_WEIGHTED = (
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "FULLY_CONNECTED",
    "TRANSPOSE_CONV",
    "SVDF",
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
)
_KEEPERS_OF_STATE = ("SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM")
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
    """Causes that lie in how the model was converted, beside which an operator's own rules would be noise."""
    if op.kind == "WHILE" or op.kind.startswith("FlexTensorList"):
        return f"this is an LSTM or GRU exported as a WHILE loop or with Flex operators; to fuse it, {_QUANTIZE}"
    if op.kind.startswith("Flex"):
        return "Flex operators need the whole of TensorFlow; rewrite the layer with the supported operators"
    if op.kind in ("Custom:edgetpu-custom-op", "Custom:ethos-u"):
        return "the model was compiled for an accelerator; give the .tflite from before that step"
    weights = op.optional(2 if op.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" else 1) if op.kind in _WEIGHTED else None
    if weights and weights.dtype == "uint8":
        return f"this is an old uint8 model, and only int8 weights are supported; {_QUANTIZE}"
    takes_floats = op.kind != "QUANTIZE" and any(tensor.dtype in ("float16", "float32") for tensor in op.inputs)
    if takes_floats and op.kind in OPERATORS and _broken_rules(op):
        if weights and weights.dtype in ("int8", "int4"):
            return f"this is a hybrid (dynamic-range) model, with int8 weights and float activations; {_QUANTIZE}"
        return f"this is a float model, or a float part of one; to make it int8, {_QUANTIZE}"
    return None


def _broken_rules(op: Op) -> list[str]:
    if op.kind not in OPERATORS:
        return [FOLDED.get(op.kind, "not supported; docs/operators.md lists the operators that are")]
    ends = op.outputs, op.inputs if op.kind in JOINS else op.inputs[:1]
    if not all(any(tensor.size for tensor in end) for end in ends):
        return ["its input or output is empty"]
    broken, undecided = [], []
    for check in OPERATORS[op.kind].checks:
        try:
            if not check(op):
                broken.append(rule(check))
        except (ArithmeticError, AssertionError, IndexError, TypeError, ValueError):
            undecided.append(rule(check))  # most likely for the very fault that another check names
    return broken or undecided


def _tensor_faults(graph: Graph) -> Iterator[str]:
    for role, tensors in (("input", graph.inputs), ("output", graph.outputs)):
        for number, tensor in enumerate(tensors):
            if tensor.dtype not in MOVABLE_TYPES:
                yield f"{role} {number} is {tensor.dtype}, and must be one of {', '.join(MOVABLE_TYPES)}"
            elif not tensor.size:
                yield f"{role} {number} is empty"
    readers = [(tensor, op.kind) for op in graph.ops for tensor in op.inputs if tensor is not ABSENT]
    uses = Counter([tensor for tensor, _ in readers] + graph.outputs)
    keepers = {tensor for tensor, kind in readers if kind in _KEEPERS_OF_STATE}
    for tensor, count in uses.items():
        if tensor.variable and tensor.index is not None and (count > 1 or tensor not in keepers):
            yield f"the state tensor '{tensor.name}' must belong to one LSTM or SVDF, and be used nowhere else"


def _layers(ops: list[Op]) -> str:
    """As "layers 0, 2 (CONV_2D), 5 (SOFTMAX)"."""
    by_kind = defaultdict(list)
    for op in ops:
        by_kind[op.kind].append(str(op.layers[0]))
    parts = []
    for kind, numbers in by_kind.items():
        more = f" and {len(numbers) - _LAYERS_SHOWN} more" if len(numbers) > _LAYERS_SHOWN else ""
        parts.append(f"{', '.join(numbers[:_LAYERS_SHOWN])}{more} ({kind})")
    return f"layer{'s' * (len(ops) > 1)} {', '.join(parts)}"
