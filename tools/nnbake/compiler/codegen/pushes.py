"""Where the pushes of a stream start and stop in the calls of one hop."""

from dataclasses import dataclass

from nnbake.compiler.kernels import Front
from nnbake.compiler.schedule.timeline import Call, Timeline
from nnbake.ir import Tensor
from nnbake.ir.arithmetic import ceil_div
from nnbake.ir.stream import Stream

PUSH_STACK = 32  # bytes that a push takes beyond a run, for the row and its place in the table


@dataclass(frozen=True)
class Pushes:
    position: int  # the offset in the arena of the words that say where the next push goes on
    first: int  # the call at which a stream starts, such that a hop ends with the first window's last row
    tail: int  # the first call that must wait for a whole window
    early_hops: int  # so many hops end before the first window does
    own_state: list[Tensor]  # the stream's, and not the model's

    @staticmethod
    def of(stream: Stream, timeline: Timeline, front: Front) -> "Pushes":
        calls = [(number, action) for number, action in enumerate(timeline.actions) if isinstance(action, Call)]
        rows = [number for number, call in calls if call.takes_row]
        missing = -stream.rows % stream.fresh
        tail = max((number + 1 for number, call in calls if call.step < front.kernels), default=0)
        early_hops = ceil_div(stream.rows, stream.fresh) - 1
        return Pushes(timeline.state[front.position], rows[missing] if missing else 0, tail, early_hops, front.state)
