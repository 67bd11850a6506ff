"""Turning resource variables into state tensors. What cannot be turned is left, for the checks to refuse."""

from collections import defaultdict
from dataclasses import replace

from nnbake.ir import Attributes, Graph, Op, Tensor
from nnbake.ir.ops.movement import JOINS
from nnbake.ir.ops.variables import CallOnceAttributes, CopyAttributes, VariableAttributes

Name = VariableAttributes  # these identify a variable


def resolve_variables(graph: Graph) -> None:
    """READ_VARIABLE becomes a view or a copy of the state, and ASSIGN_VARIABLE a copy into it."""
    names, initial, kept = _names(graph), dict[Name, Tensor](), list[Op]()
    for op in graph.ops:
        is_first_call = op.kind == "CALL_ONCE" and all(earlier.kind == "VAR_HANDLE" for earlier in kept)
        values = _initial_values(graph, op) if is_first_call else None
        if values is None:
            kept.append(op)  # the handles go later, as dead code
        else:
            initial |= values

    states: dict[Name, Tensor] = {}
    for position, op in enumerate(kept):
        if (value := _value(op)) and (name := names.get(op.inputs[0])):
            first = initial.get(name, value if op.kind == "ASSIGN_VARIABLE" else None)
            if first and name not in states:
                states[name] = replace(first, quantization=value.quantization, variable=True, index=None)
            if (state := states.get(name)) and (state.dtype, state.shape) == (value.dtype, value.shape):
                ends = ([state], [value]) if op.kind == "READ_VARIABLE" else ([value], [state])
                kept[position] = Op("copy", *ends, CopyAttributes(label=op.kind), layers=op.layers)
    graph.ops = kept
    _read_in_place(graph)


def _names(graph: Graph) -> dict[Tensor, Name]:
    handles = (op for op in graph.ops if op.kind == "VAR_HANDLE" and op.outputs)
    return {op.outputs[0]: VariableAttributes.of(op) for op in handles}


def _value(op: Op) -> Tensor | None:
    """Return the tensor that the operator reads from a variable or assigns to it."""
    match op.kind, op.inputs, op.outputs:
        case ("READ_VARIABLE", [_], [value]) | ("ASSIGN_VARIABLE", [_, value], []):
            return value
    return None


def _initial_values(graph: Graph, call: Op) -> dict[Name, Tensor] | None:
    """Return what the called subgraph assigns, or None if it does anything but assign constants."""
    number = CallOnceAttributes.of(call).subgraph
    if not 0 < number <= len(graph.subgraphs):
        return None
    subgraph = graph.subgraphs[number - 1]
    names, values = _names(subgraph), {}
    for op in subgraph.ops:
        if (value := _value(op)) and value.constant and op.inputs[0] in names:
            values[names[op.inputs[0]]] = value
        elif op.kind != "VAR_HANDLE":
            return None
    return values


def _read_in_place(graph: Graph) -> None:
    """A read needs no copy if its value, and every view of it, is done with before the next assignment."""
    last_use: defaultdict[Tensor, int] = defaultdict(int, dict.fromkeys(graph.outputs, len(graph.ops)))
    next_assignment: dict[Tensor, int] = {}
    for position, op in reversed(list(enumerate(graph.ops))):
        if op.kind == "copy" and op.outputs[0].variable:
            next_assignment[op.outputs[0]] = position
        elif op.kind == "copy" and last_use[op.outputs[0]] <= next_assignment.get(op.inputs[0], len(graph.ops)):
            op.kind, op.attributes = "view", Attributes()
        uses = [] if _reads_at_once(op) else [last_use[output] for output in op.outputs]
        latest = max([position, *uses])
        for tensor in op.inputs:
            last_use[tensor] = max(last_use[tensor], latest)


def _reads_at_once(op: Op) -> bool:
    """Say whether the operator is sure to read its inputs in its own turn, and not to become a view or be merged."""
    is_join = op.kind in JOINS and sum(bool(tensor.size) for tensor in op.inputs) > 1
    return is_join or op.kind in ("copy", "FULLY_CONNECTED")
