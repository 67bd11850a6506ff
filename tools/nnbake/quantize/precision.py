"""Giving every operator a type: the one that was asked for, where the operator has it."""

from collections.abc import Mapping

from nnbake.compiler.support import broken_rules
from nnbake.ir import Op, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.lstm import LSTM
from nnbake.quantize import lstm
from nnbake.quantize.calibration import Calibration
from nnbake.quantize.rewriting import Ends, Rewritten, rewrite
from nnbake.quantize.rules import FLOAT, PRECISIONS, has_weights, operands, reals, rule_of

Plan = Mapping[Op, str]  # a type for each layer


def layers_of(calibration: Calibration) -> list[Op]:
    """Return one of each set of tied operators that compute. Those that only select values follow their neighbours."""
    computing = (op for op in calibration.graph.ops if not rule_of(op).selects and (operands(op) or reals(op.outputs)))
    return list(dict.fromkeys(calibration.ties.ops[op] for op in computing))


def uniform_plan(calibration: Calibration, activations: str) -> dict[Op, str]:
    """The fused LSTM has no form with int16 activations, and keeps its cell in int16 anyway."""
    narrow_lstm = activations != FLOAT
    return {op: "int8" if op.kind == LSTM and narrow_lstm else activations for op in layers_of(calibration)}


def realize(calibration: Calibration, plan: Plan, ends: Ends) -> Rewritten:
    """Return the graph for a plan. An operator that the compiler would refuse in its type is left in float."""
    tied = calibration.ties.ops
    plan = {op: dtype if _may_be(op, dtype) else FLOAT for op, dtype in plan.items()}
    while True:
        result = rewrite(calibration, _types(calibration, plan, ends), ends)
        integer = (op for op, dtype in result.types.items() if dtype != FLOAT and tied[op] is op)
        refused = [op for op in integer if not OPERATORS[op.kind].folded_if and broken_rules(result.ops[op])]
        if not refused:
            return result
        plan |= dict.fromkeys(refused, FLOAT)


def _may_be(op: Op, dtype: str) -> bool:
    if op.kind == LSTM and not (dtype == "int8" and lstm.has_integer_form(op)):
        return False
    parameters = [tensor for tensor in reals(op.inputs) if tensor not in operands(op)] if has_weights(op) else []
    return not rule_of(op).stays_float and all(tensor.constant or tensor.variable for tensor in parameters)


def _types(calibration: Calibration, plan: Plan, ends: Ends) -> dict[Op, str]:
    """An operator that only selects values is as wide as they come, or as they are wanted, whichever is less."""
    graph, tied = calibration.graph, calibration.ties.ops
    ops = [op for subgraph in (*graph.subgraphs, graph) for op in subgraph.ops]
    planned = {op: PRECISIONS.index(plan[tied[op]]) for op in ops if tied[op] in plan}
    at_ends, widest = PRECISIONS.index(ends.inner_dtype), len(PRECISIONS) - 1

    wanted: dict[Tensor, int] = dict.fromkeys(graph.outputs, at_ends)
    widths = {}
    for op in reversed(ops):
        widths[op] = planned.get(op, max((wanted.get(tensor, 0) for tensor in reals(op.outputs)), default=widest))
        for tensor in operands(op):
            wanted[tensor] = max(wanted.get(tensor, 0), widths[op])

    given: dict[Tensor, int] = dict.fromkeys(graph.inputs, at_ends)
    for op in ops:
        if op not in planned:
            widths[op] = min(widths[op], max((given[x] for x in operands(op) if x in given), default=widest))
        given |= dict.fromkeys(op.outputs, widths[op])
    return {op: PRECISIONS[widths[op]] for op in ops}
