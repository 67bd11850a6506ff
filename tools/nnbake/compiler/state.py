"""Whether recurrent state lasts from one run to the next."""

from nnbake.errors import BadInput
from nnbake.ir import STATE_KEY, Graph, Op


def clears_state(graph: Graph, state: str) -> bool:
    """The user's choice, else the file's, else as Keras does: an LSTM over several steps sees each window afresh."""
    if state == "auto" and STATE_KEY in graph.metadata:
        state = graph.metadata[STATE_KEY].decode(errors="replace")
        if state not in ("keep", "reset"):
            raise BadInput(f"the model's {STATE_KEY} entry must be 'keep' or 'reset', not {state[:20]!r}")
    if state == "auto":
        return any(op.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM" and _time_steps(op) > 1 for op in graph.ops)
    return state == "reset"


def _time_steps(lstm: Op) -> int:
    shape = lstm.inputs[0].shape if lstm.inputs else ()
    return shape[0 if lstm.options.timeMajor else 1] if len(shape) == 3 else 1
