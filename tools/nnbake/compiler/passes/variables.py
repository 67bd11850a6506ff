"""Turning resource variables into state tensors. What cannot be turned is left, for the checks to refuse."""

from collections import defaultdict
from dataclasses import replace

from nnbake.ir import Graph, Op, Tensor
from nnbake.tflite.movement import JOINS

Name = tuple[bytes, bytes]


def resolve_variables(graph: Graph) -> None:
    """READ_VARIABLE becomes a view or a copy of the state, and ASSIGN_VARIABLE a copy into it."""
    names, initial, kept = _names(graph), dict[Name, Tensor](), list[Op]()
    for op in graph.ops:
        values = _initial_values(graph, op) if op.kind == "CALL_ONCE" and not kept else None
        initial |= values or {}
        if values is None and op.kind != "VAR_HANDLE":
            kept.append(op)

    states: dict[Name, Tensor] = {}
    for position, op in enumerate(kept):
        if (value := _value(op)) and (name := names.get(op.inputs[0])):
            first = initial.get(name, value if op.kind == "ASSIGN_VARIABLE" else None)
            if first and name not in states:
                states[name] = replace(first, quantization=value.quantization, variable=True, index=None)
            if (state := states.get(name)) and (state.dtype, state.shape) == (value.dtype, value.shape):
                ends = ([state], [value]) if op.kind == "READ_VARIABLE" else ([value], [state])
                kept[position] = Op("copy", *ends, options=op.kind, layers=op.layers)
    graph.ops = kept
    _read_in_place(graph)


def _names(graph: Graph) -> dict[Tensor, Name]:
    handles = (op for op in graph.ops if op.kind == "VAR_HANDLE" and op.outputs)
    return {op.outputs[0]: (op.options.container or b"", op.options.sharedName or b"") for op in handles}


def _value(op: Op) -> Tensor | None:
    """The tensor that the operator reads from a variable or assigns to it."""
    operands = op.kind, len(op.inputs), len(op.outputs)
    is_access = operands in (("READ_VARIABLE", 1, 1), ("ASSIGN_VARIABLE", 2, 0))
    return (op.inputs + op.outputs)[1] if is_access else None


def _initial_values(graph: Graph, call: Op) -> dict[Name, Tensor] | None:
    """None unless the subgraph does nothing but assign constants."""
    if not 0 < call.options.initSubgraphIndex <= len(graph.subgraphs):
        return None
    subgraph = graph.subgraphs[call.options.initSubgraphIndex - 1]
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
            op.kind = "view"
        for tensor in op.inputs:
            uses = [] if _reads_at_once(op) else [last_use[output] for output in op.outputs]
            last_use[tensor] = max(last_use[tensor], position, *uses)


def _reads_at_once(op: Op) -> bool:
    """Others may become views, or be merged into a later operator."""
    is_join = op.kind in JOINS and sum(bool(tensor.size) for tensor in op.inputs) > 1
    return is_join or op.kind in ("copy", "FULLY_CONNECTED")
