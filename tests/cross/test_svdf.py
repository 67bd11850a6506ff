"""SVDF on both code paths, over enough runs to fill its memory."""

from support.harness import check
from support.sweeps import side_by_side
from synthetic import Builder

# batches, inputs, units, memory, rank
SIZES = [(1, 1, 1, 1, 1), (1, 5, 3, 2, 2), (2, 16, 8, 7, 1), (1, 35, 5, 9, 3), (3, 6, 2, 16, 2), (1, 90, 16, 51, 1)]


def layer(b, size):
    batches, inputs, units, memory, rank = size
    return b.svdf(b.input((batches, inputs)), units, memory, rank, bias=memory % 2 == 0)


def test_any_size():
    saturated = Builder(1, saturate=True)
    layer(saturated, (1, 20, 6, 10, 2))
    check([*side_by_side(SIZES, layer), saturated.graph()], runs=60)
