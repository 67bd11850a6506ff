"""How large a model may be: far above what a microcontroller holds, and low enough to refuse a bad file quickly."""

from nnbake.common.errors import BadInput

FILE_BYTES = 32 << 20
SUBGRAPHS = 100
OPERATORS = 10_000
TENSORS = 30_000
BUFFERS = 60_000
RANK = 6
TENSOR_ELEMENTS = 1 << 24
COMPUTED_ELEMENTS = 1 << 27  # in all the tensors that operators write


def within(count: int, limit: int, what: str) -> int:
    if count > limit:
        raise BadInput(f"it has {count:,} {what}, and the limit is {limit:,}")
    return count
