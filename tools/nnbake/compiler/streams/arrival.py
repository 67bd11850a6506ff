"""The pushed rows as the result of a kernel, so that the scheduler can treat them as it does any other layer's."""

from dataclasses import dataclass

from nnbake.backends.kernel import Code, Kernel, Rows, Variant
from nnbake.backends.machine import Machine
from nnbake.common.errors import BadInput
from nnbake.common.targets import MOST_ROWS, parse_hop
from nnbake.ir import Graph, Tensor
from nnbake.ir.problems import Problem
from nnbake.ir.stream import Stream

POSITION_WORDS = 5  # push.c.j2 names them

_PUSH_CYCLES = 60  # to take up the table of calls, and to leave it again
_PUSH_BYTES = 200


@dataclass(frozen=True, eq=False)
class Arrival(Problem):
    """Each row of the output is copied from the caller's, in a push of its own."""

    @property
    def inputs(self) -> list[Tensor]:
        return []


def stream_of(graph: Graph, hop: int) -> Stream:
    """Raises BadInput unless the model can be fed by rows."""
    if len(graph.inputs) != 1:
        raise BadInput(f"--hop needs a model with one input, whose rows are pushed; this one has {len(graph.inputs)}")
    if not graph.inputs[0].size:
        raise BadInput("--hop needs an input with rows to push, and this model's is empty")
    stream = Stream.of(graph.inputs[0], parse_hop(hop))
    if stream.rows > MOST_ROWS:
        raise BadInput(f"--hop takes inputs of at most {MOST_ROWS:,} rows, and this one has {stream.rows:,}")
    return stream


def arrival(rows: Tensor, stream: Stream, machine: Machine) -> Kernel:
    """Its state is the place in the table of calls at which the next push goes on."""
    each = _PUSH_CYCLES + machine.call_cycles + machine.copy_cycles_per_byte * stream.row_bytes
    variant = Variant(lambda: Code("move"), machine.pace * each * stream.fresh, _PUSH_BYTES)
    position = Tensor("position in the stream", (POSITION_WORDS,), "int32", variable=True)
    return Kernel(Arrival(rows, rows, label="push"), lambda band: [variant], Rows(stream.fresh, (None,)), [position])
