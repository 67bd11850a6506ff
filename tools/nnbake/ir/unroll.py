"""Unrolling WHILE loops whose number of turns is known, as converters write them for LSTM, GRU and plain RNN layers.

The loop is run on what is known when compiling: its counters and shapes. Every other operator is copied once for each
turn, and the copies share their weights. Where the body is an LSTM's, the fused operator computes all the hidden
states first, and the turns only look them up.

A loop collects its results by setting one row of a list in each turn. Converters write that with TensorFlow's own
list operators, or as two slices and a concatenation, or as DYNAMIC_UPDATE_SLICE. Here it only changes which tensor
stands for the row, so nothing is copied until the list is read.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nnbake.ir import STATE_KEY, Graph, Op, Tensor, limits
from nnbake.ir.checker import check_shape, check_structure, explaining_misfits
from nnbake.ir.lstm_loops import LOST_CELL, lstm_loop
from nnbake.ir.ops.gathers import GatherAttributes
from nnbake.ir.ops.joins import JoinAttributes, one_quantization
from nnbake.ir.ops.loops import LoopAttributes
from nnbake.ir.ops.operator import NotConstant, indices, require
from nnbake.ir.ops.reshapes import RESHAPES, reshaping
from nnbake.ir.ops.windows import Padding, apply_padding
from nnbake.ir.resolve import resolve_op

_DEEPEST = 4  # loops within loops
_MOST_STEPS = 5 * limits.OPERATORS  # Most of a turn's operators only count, and leave no copy.
_LONGEST_LIST = 2000

Rows = list[Tensor | None]  # each has a first axis of length 1; None is a row of zeros whose shape is still open


def unrolled(graph: Graph, paddings: Mapping[Op, Padding]) -> Graph | None:
    """Return the graph without its loops, or None if what some loop does depends on the model's inputs."""
    # A fused LSTM is cleared before each run, and all other state with it.
    tensors = (tensor for each in (graph, *graph.subgraphs) for tensor in each.tensors())
    has_state = STATE_KEY in graph.metadata or any(t.variable or t.dtype == "resource" for t in tensors)
    with suppress(NotConstant):
        with suppress(_CannotFuse):
            return _unrolled(graph, _Unroller(graph.subgraphs, paddings, fuses=not has_state))
        return _unrolled(graph, _Unroller(graph.subgraphs, paddings, fuses=False))
    return None


class _CannotFuse(Exception):
    """A loop has an LSTM's body, but its steps come in another order, or something else reads its cell."""


def _unrolled(graph: Graph, unroller: "_Unroller") -> Graph:
    outputs = unroller.run(graph, graph.inputs, depth=0)
    for output, original in zip(outputs, graph.outputs, strict=True):
        if output not in graph.inputs:
            output.name = original.name
    result = replace(graph, ops=unroller.ops, outputs=outputs)
    result.drop_dead_ops()
    if any(op.kind == LOST_CELL for op in result.ops):
        raise _CannotFuse
    return result


class _Unroller:
    def __init__(self, subgraphs: list[Graph], paddings: Mapping[Op, Padding], fuses: bool) -> None:
        self.subgraphs, self.paddings, self.fuses = subgraphs, paddings, fuses
        self.ops: list[Op] = []
        self.rows: dict[Tensor, Rows] = {}  # of lists, and of tensors that are joined from rows
        self.row_of: dict[Tensor, tuple[Tensor, int]] = {}  # for a tensor that holds one row of another
        self.steps = self.elements = 0
        self.checked: set[Graph] = set()

    def run(self, graph: Graph, inputs: list[Tensor], depth: int) -> list[Tensor]:
        """Add a copy of the graph's operators that reads these tensors, and return what it gives."""
        if graph not in self.checked:
            check_structure(graph)
            self.checked.add(graph)
        values = dict(zip(graph.inputs, inputs, strict=True))
        for op in graph.ops:
            self._spend(len(op.outputs))
            copy = replace(op, inputs=[values.get(t, t) for t in op.inputs], outputs=[replace(t) for t in op.outputs])
            with explaining_misfits(copy):
                if op in self.paddings:
                    apply_padding(copy, self.paddings[op])
                results = self._loop(copy, depth) if op.kind == "WHILE" else self._add(copy)
                values.update(zip(op.outputs, results, strict=True))
        return [values.get(tensor, tensor) for tensor in graph.outputs]

    def _spend(self, results: int) -> None:
        self.steps = limits.within(self.steps + max(results, 1), _MOST_STEPS, "steps to unroll, or more")

    def _loop(self, op: Op, depth: int) -> list[Tensor]:
        loop, values = LoopAttributes.of(op), op.inputs
        require(all(0 < n <= len(self.subgraphs) for n in (loop.condition, loop.body)), "a subgraph is missing")
        require(depth < _DEEPEST, f"loops may be at most {_DEEPEST} deep")
        condition, body = self.subgraphs[loop.condition - 1], self.subgraphs[loop.body - 1]
        check_structure(body)
        fused = lstm_loop(body, values) if self.fuses and not depth else None
        hidden_states = self._resolved(replace(fused.lstm, layers=op.layers)) if fused else []
        turn = 0
        while self._goes_on(condition, values, depth):
            if fused and not (values[fused.time].constant and values[fused.time].values.tolist() == turn):
                raise _CannotFuse
            values, turn = self.run(fused.body if fused else body, values + hidden_states, depth + 1), turn + 1
        return values

    def _goes_on(self, condition: Graph, values: list[Tensor], depth: int) -> bool:
        self._spend(1)
        (verdict,) = self.run(condition, values, depth + 1)
        if not verdict.constant:
            raise NotConstant
        return bool(verdict.values.item())

    def _add(self, op: Op) -> list[Tensor]:
        if op.kind in ("FlexTensorListReserve", "FlexTensorListSetItem"):
            self.rows[op.outputs[0]] = self._list_after(op)
            return op.outputs
        if op.kind == "FlexTensorListStack":
            return [self._join(self._list(op.inputs[0]), op)]
        if op.kind == "DYNAMIC_UPDATE_SLICE" and (rows := self._updated_rows(op)):
            return [self._join(rows, op)]
        if op.kind in ("SLICE", "CONCATENATION") and self._keeps_rows(op) and (rows := self._moved_rows(op)):
            return [self._join(rows, op)]
        return self._resolved(op)

    def _resolved(self, op: Op) -> list[Tensor]:
        """An operator that has no shape rule keeps the file's shapes, and is refused later by its own name."""
        resolve_op(op)
        if (
            op.kind == "GATHER"
            and op.attributes == GatherAttributes()
            and op.inputs[1].constant
            and op.inputs[1].size == 1
        ):
            self.row_of[op.outputs[0]] = op.inputs[0], op.inputs[1].values.item()
        elif op.kind in RESHAPES and op.inputs[0] in self.row_of:
            self.row_of[op.outputs[0]] = self.row_of[op.inputs[0]]
        self.elements += sum(tensor.size for tensor in op.outputs)
        limits.within(self.elements, limits.COMPUTED_ELEMENTS, "elements to compute or move")
        if not (op.outputs and op.outputs[0].constant):
            self.ops.append(op)
        return op.outputs

    def _list(self, handle: Tensor) -> Rows:
        if handle not in self.rows:
            raise NotConstant
        return self.rows[handle]

    def _list_after(self, op: Op) -> Rows:
        number = indices(op.inputs[1]).item()
        if op.kind == "FlexTensorListReserve":
            return [None] * limits.within(number, _LONGEST_LIST, "rows in a list")
        rows, item = self._list(op.inputs[0]).copy(), op.inputs[2]
        require(0 <= number < len(rows), "its index lies outside the list")
        row = Tensor(item.name, (1, *item.shape), item.dtype, item.quantization)
        check_shape(row)
        (rows[number],) = self._resolved(reshaping(item, row, op.layers))
        return rows

    def _rows(self, tensor: Tensor) -> Rows | None:
        if tensor not in self.rows and tensor.constant and tensor.shape and tensor.shape[0] <= _LONGEST_LIST:
            self.rows[tensor] = [replace(tensor, shape=row.shape, data=row) for row in tensor.values[:, None]]
        return [] if tensor.shape[:1] == (0,) else self.rows.get(tensor, [tensor] if tensor.shape[:1] == (1,) else None)

    def _keeps_rows(self, op: Op) -> bool:
        """Say whether a SLICE or CONCATENATION works along the first axis alone, on more than shapes."""
        moved = op.inputs[:1] if op.kind == "SLICE" else op.inputs
        if op.outputs[0].dtype in ("int32", "int64") or not one_quantization(replace(op, inputs=moved)):
            return False
        if op.kind == "CONCATENATION":
            return op.attributes == JoinAttributes(axis=0)
        return resolve_op(trial := replace(op, outputs=[replace(op.outputs[0])])) and (
            trial.outputs[0].shape[1:] == op.inputs[0].shape[1:]
        )

    def _moved_rows(self, op: Op) -> Rows | None:
        if op.kind == "CONCATENATION":
            parts = [self._rows(part) for part in op.inputs]
            return None if None in parts else [row for part in parts for row in part or ()]
        start, count = (int(indices(bound)[0]) for bound in op.inputs[1:])
        return (self._rows(op.inputs[0]) or [])[start : None if count == -1 else start + count]

    def _updated_rows(self, op: Op) -> Rows | None:
        whole, update, start = op.inputs
        rows = self._rows(whole)
        if not (rows and start.constant and update.shape == (1, *whole.shape[1:])):
            return None
        number = int(np.clip(indices(start)[0], 0, len(rows) - 1))
        return [*rows[:number], update, *rows[number + 1 :]]

    def _join(self, rows: Rows, op: Op) -> Tensor:
        """The concatenation is dropped again unless something other than the next turn reads it."""
        like, output = next(filter(None, rows), None), op.outputs[0]
        if like is None:
            raise NotConstant
        require(all(row is None or row.shape == like.shape for row in rows), "its rows differ in shape")
        limits.within(len(rows), _LONGEST_LIST, "rows in a list")
        if None in rows:
            zeros = replace(like, data=np.full(like.shape, like.zero_point, like.dtype))
            rows = [row or zeros for row in rows]
        output.shape, self.rows[output] = (len(rows), *like.shape[1:]), rows
        parts, (whole, _) = [*filter(None, rows)], self.row_of.get(like, (output, 0))
        if whole.size == output.size and all(self.row_of.get(part) == (whole, n) for n, part in enumerate(parts)):
            self.ops.append(reshaping(whole, output, op.layers))
        else:
            self.ops.append(Op("CONCATENATION", parts, [output], JoinAttributes(), layers=op.layers))
        return output
