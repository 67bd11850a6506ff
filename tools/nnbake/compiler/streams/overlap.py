"""Rewriting a graph so that one run is one hop, and computes only the rows that the last window did not.

A row that padding does not reach is the same row in the next window, a few places further up:

        top    | touched by padding, so computed again in every hop
        kept   | moved up from the hop before, as far as any layer still reads them
        fresh  | new in this window, and then those that padding touches at the bottom

So a layer becomes two, one for its top rows and one for its fresh ones. They write straight into the state that holds
the kept rows. The first layer that needs all of its input starts the tail, which runs on whole tensors as ever.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from nnbake.compiler.streams.row_rules import (
    along_rows,
    computed_inputs,
    distance_of_rows,
    on_rows,
    rows_read,
    some_rows,
)
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.ops.variables import CopyAttributes
from nnbake.ir.problems import View
from nnbake.ir.sliding import Axis
from nnbake.ir.stream import rows_in

_MOST_COMPUTED = 0.8  # of a layer's rows; beyond that, moving the others costs about what reusing them saves


class Reuse(NamedTuple):
    """This says how much is kept from one window to the next."""

    layers: int  # only so many operators reuse rows
    near_top: bool  # rows that only top rows read are kept too, where that is cheaper than computing them again


@dataclass(frozen=True)
class Hop:
    graph: Graph  # its input is the fresh rows, and it starts with `shifts`
    views: list[View]  # the tensors that are some rows of another, or of state
    shifts: int  # so many operators move kept rows up
    kept: list[Tensor]  # the state that holds them


class _Motion(NamedTuple):
    """In each hop a tensor's rows move up by `step`. Padding reaches none of those that are `clean`."""

    step: int
    clean: range

    @property
    def first_fresh(self) -> int:
        return self.clean.stop - self.step


def reusing_layers(graph: Graph, hop: int) -> list[Op]:
    """These are the operators that can reuse rows, in their order."""
    motions = _motions(graph, hop, len(graph.ops))
    return [op for op in graph.ops if op.outputs and op.outputs[0] in motions]


def _motions(graph: Graph, hop: int, most_layers: int) -> dict[Tensor, _Motion]:
    motions = {graph.inputs[0]: _Motion(hop, range(rows_in(graph.inputs[0])))}
    for op in graph.ops:
        sources = computed_inputs(op)
        if len(motions) > most_layers or not all(tensor in motions for tensor in sources):
            continue
        if (axis := along_rows(op)) and (motion := _through(axis, [motions[tensor] for tensor in sources])):
            motions[op.outputs[0]] = motion
    return motions


def _through(axis: Axis, sources: list[_Motion]) -> _Motion | None:
    """Return how the rows of a layer's output move, if enough of them can be reused."""
    step, remainder = divmod(sources[0].step, axis.stride)
    if remainder or any(source.step != sources[0].step for source in sources):
        return None
    if not (rows_read(axis, range(1)) and rows_read(axis, range(axis.outputs - 1, axis.outputs))):
        return None  # Some rows read nothing but padding, and no operator can be asked for only those.
    first, end = max(source.clean.start for source in sources), min(source.clean.stop for source in sources)
    last = min((end + axis.before - axis.reach) // axis.stride, axis.outputs - 1)
    clean = range(ceil_div(first + axis.before, axis.stride), last + 1)
    computed = axis.outputs - len(clean) + step
    return _Motion(step, clean) if computed <= _MOST_COMPUTED * axis.outputs else None


def one_hop(graph: Graph, hop: int, reuse: Reuse) -> Hop:
    """The hop must be less than the rows of the graph's only input. The graph is left as it is."""
    return _Rewriter(graph, _motions(graph, hop, reuse.layers), reuse).hop()


class _Rewriter:
    """It first works out from the last layer back which rows each must make, and then writes the operators."""

    def __init__(self, graph: Graph, motions: dict[Tensor, _Motion], reuse: Reuse) -> None:
        self.graph, self.motions, self.reuse = graph, motions, reuse
        self.front = [op for op in graph.ops if op.outputs and op.outputs[0] in motions]
        self.tail = [op for op in graph.ops if not (op.outputs and op.outputs[0] in motions)]
        self.read_whole = {*graph.outputs, *(tensor for op in self.tail for tensor in op.inputs)}
        self.top_rows: defaultdict[Tensor, int] = defaultdict(int)  # that other top rows read
        self.first_read: dict[Tensor, int] = {}  # by fresh rows
        self.made: dict[Tensor, dict[range, Tensor]] = {}  # the runs of rows that a hop computes
        self.kept: dict[Tensor, tuple[int, Tensor]] = {}  # the first row that its state holds, and that state
        self.views: list[View] = []
        self.row_macs = {graph.inputs[0]: 0.0}  # for one more row, with all that it needs of earlier layers
        self.narrowest = {graph.inputs[0]: graph.inputs[0].nbytes}  # the least bytes on the way to it
        for op in self.front:
            output, sources = op.outputs[0], computed_inputs(op)
            stride = motions[sources[0]].step // motions[output].step
            self.row_macs[output] = op.macs / rows_in(output) + stride * max(self.row_macs[t] for t in sources)
            self.narrowest[output] = min(output.nbytes, *(self.narrowest[tensor] for tensor in sources))

    def hop(self) -> Hop:
        (source,) = self.graph.inputs
        for op in reversed(self.front):
            self._plan(op.outputs[0])
            self._note_reads(op)
        self._plan(source)

        shifts = [self._shift(tensor) for tensor in self.kept]
        runs = [(op, rows, made) for op in self.front for rows, made in self.made[op.outputs[0]].items()]
        runs.sort(key=lambda run: run[1].start == 0)  # The fresh rows go through all layers, and then the top ones.
        pieces = [self._piece(*run) for run in runs]
        whole = {t: self._rows_of(t, range(rows_in(t))) for t in self.motions if t in self.read_whole}
        tail = [replace(op, inputs=[whole.get(tensor, tensor) for tensor in op.inputs]) for op in self.tail]
        outputs = [whole.get(tensor, tensor) for tensor in self.graph.outputs]
        graph = replace(self.graph, ops=shifts + pieces + tail, inputs=[*self.made[source].values()], outputs=outputs)
        return Hop(graph, self.views, len(shifts), [state for _, state in self.kept.values()])

    def _plan(self, tensor: Tensor) -> None:
        """Decide which rows of a tensor are computed, and which are kept."""
        motion, count, top_rows = self.motions[tensor], rows_in(tensor), self.top_rows[tensor]
        first = self.first_read.get(tensor, motion.first_fresh)
        keeps_all = tensor in self.read_whole or self._keeps_top(tensor, first)
        first, top = (0, range(motion.clean.start)) if keeps_all else (first, range(top_rows))
        fresh = range(motion.first_fresh, count)
        if first < fresh.start:
            state = some_rows(tensor, range(first, count))
            self.kept[tensor] = first, replace(state, variable=True, index=None, elements=None)
        self.made[tensor] = {}
        for rows in filter(None, (top, fresh)):
            in_state = tensor in self.kept and (keeps_all or rows is fresh)
            self.made[tensor][rows] = self._in_state(tensor, rows) if in_state else some_rows(tensor, rows)
            self.made[tensor][rows].shift = distance_of_rows(tensor, motion.step)

    def _keeps_top(self, tensor: Tensor, first_read: int) -> bool:
        """The clean rows that top rows read are either kept all the way up, or computed a second time."""
        again = self.top_rows[tensor] - self.motions[tensor].clean.start
        if again <= 0:
            return False
        if tensor.nbytes == self.narrowest[tensor] or self.top_rows[tensor] >= first_read:
            return True
        moved_bytes = first_read * tensor.nbytes // rows_in(tensor)  # Moving a byte costs about as much as a MAC.
        return self.reuse.near_top and again * self.row_macs[tensor] > moved_bytes

    def _note_reads(self, op: Op) -> None:
        axis, motion = along_rows(op), self.motions[op.outputs[0]]
        assert axis
        for rows in self.made[op.outputs[0]]:
            read = rows_read(axis, rows)
            for source in computed_inputs(op):
                if rows.start == motion.first_fresh:
                    self.first_read[source] = min(self.first_read.get(source, read.start), read.start)
                else:
                    self.top_rows[source] = max(self.top_rows[source], read.stop)

    def _shift(self, tensor: Tensor) -> Op:
        motion = self.motions[tensor]
        first = max(self.kept[tensor][0], motion.clean.start)
        source = self._in_state(tensor, range(first + motion.step, motion.clean.stop))
        target = self._in_state(tensor, range(first, motion.first_fresh))
        target.index = None  # Before the first whole window, no interpreter has these values.
        return Op("copy", [source], [target], CopyAttributes(label="keep rows"))

    def _piece(self, op: Op, rows: range, output: Tensor) -> Op:
        axis = along_rows(op)
        assert axis
        sources = {source: self._rows_of(source, rows_read(axis, rows)) for source in computed_inputs(op)}
        return on_rows(op, rows, sources, output)

    def _rows_of(self, tensor: Tensor, rows: range) -> Tensor:
        """Return a tensor from which these rows can be read."""
        if tensor in self.kept and rows.start >= self.kept[tensor][0]:
            return self._in_state(tensor, rows)
        held, base = next(item for item in self.made[tensor].items() if rows[0] in item[0] and rows[-1] in item[0])
        return base if held == rows else self._view(tensor, rows, base, held.start)

    def _in_state(self, tensor: Tensor, rows: range) -> Tensor:
        first, state = self.kept[tensor]
        return self._view(tensor, rows, state, first)

    def _view(self, tensor: Tensor, rows: range, base: Tensor, first: int) -> Tensor:
        view = some_rows(tensor, rows)
        self.views.append(View(view, base, (rows.start - first) * (tensor.nbytes // rows_in(tensor))))
        return view
