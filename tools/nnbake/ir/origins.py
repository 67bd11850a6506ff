"""Where each element of a data-movement operator's outputs comes from."""

import numpy as np

from nnbake.ir import Op
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.movement import check_size, moved


def origins(op: Op) -> list[np.ndarray]:
    """Return, for each element of each output, its position in the moved inputs laid end to end, or PADDING."""
    move, sizes = OPERATORS[op.kind].move, [tensor.size for tensor in moved(op)]
    assert move, f"{op.kind} does more than move data"
    check_size([sum(sizes)])
    parts = np.split(np.arange(sum(sizes), dtype=np.int32), np.cumsum(sizes)[:-1])
    return move(op, [part.reshape(tensor.shape) for part, tensor in zip(parts, moved(op), strict=True)])
