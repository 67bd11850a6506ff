"""Whether recurrent state lasts from one run to the next."""

from nnbake.common.errors import BadInput
from nnbake.ir import STATE_KEY, Graph, Op
from nnbake.ir.ops.lstm import LSTM, LstmAttributes


def clears_state(graph: Graph, state: str) -> bool:
    """The user decides, or else the file. Otherwise an LSTM over several steps sees each window afresh, as in Keras."""
    if state == "auto" and STATE_KEY in graph.metadata:
        state = graph.metadata[STATE_KEY].decode(errors="replace")
        if state not in ("keep", "reset"):
            raise BadInput(f"the model's {STATE_KEY} entry must be 'keep' or 'reset', not {state[:20]!r}")
    if state == "auto":
        return any(op.kind == LSTM and _time_steps(op) > 1 for op in graph.ops)
    return state == "reset"


def _time_steps(lstm: Op) -> int:
    shape = lstm.inputs[0].shape if lstm.inputs else ()
    return shape[LstmAttributes.of(lstm).time_axis] if len(shape) == 3 else 1
