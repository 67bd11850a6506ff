"""Winograd's algorithms for three taps along one axis, scaled so that every step is exact in integers.

Each of the three transforms is given twice: as a matrix, which the C twins use, and as the instructions that apply it.
Those read %x0, %x1... and write %y0, %y1... Inputs and filters are transformed two channels to a register.
"""

from typing import NamedTuple

Matrix = tuple[tuple[int, ...], ...]


class Transform(NamedTuple):
    matrix: Matrix  # a row for each result
    instructions: str = ""


class Algorithm(NamedTuple):
    inputs: Transform
    filters: Transform
    outputs: Transform
    gain: int  # the outputs come out this many times too large

    @property
    def size(self) -> int:
        """So many products give a tile's outputs."""
        return len(self.inputs.matrix)

    @property
    def tile(self) -> int:
        return len(self.outputs.matrix)


# F(2, 3) serves the columns. In this order, the first output is a running sum of the first three products.
DOWN = Algorithm(
    Transform(((1, 0, -1, 0), (0, -1, 1, 0), (0, 1, 1, 0), (0, -1, 0, 1))),
    Transform(((2, 0, 0), (1, -1, 1), (1, 1, 1), (0, 0, 2))),
    Transform(((1, 1, 1, 0), (0, -1, 1, 1))),
    gain=2,
)

_TWO_ACROSS = Algorithm(
    Transform(
        ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, 1, 0, -1)),
        """ssub16 %y0, %x0, %x2
        sadd16 %y1, %x1, %x2
        ssub16 %y2, %x2, %x1
        ssub16 %y3, %x1, %x3""",
    ),
    Transform(
        ((1, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, 1)),
        """sadd16 %ends, %x0, %x2
        sadd16 %y1, %ends, %x1
        ssub16 %y2, %ends, %x1""",
    ),
    Transform(
        ((2, 1, 1, 0), (0, 1, -1, -2)),
        """add %sum, %x1, %x2
        sub %difference, %x1, %x2
        add %y0, %sum, %x0, lsl #1
        sub %y1, %difference, %x3, lsl #1""",
    ),
    gain=2,
)

_FOUR_ACROSS = Algorithm(
    Transform(
        (
            (4, 0, -5, 0, 1, 0),
            (0, 4, 4, -1, -1, 0),
            (0, -4, 4, 1, -1, 0),
            (0, -2, -1, 2, 1, 0),
            (0, 2, -1, -2, 1, 0),
            (0, 4, 0, -5, 0, 1),
        ),
        """ssub16 %even, %x4, %x2
        ssub16 %left, %x0, %x2
        ssub16 %odd, %x3, %x1
        ssub16 %right, %x5, %x3
        sadd16 %left2, %left, %left
        sadd16 %odd2, %odd, %odd
        sadd16 %left4, %left2, %left2
        sadd16 %y0, %left4, %even
        sadd16 %twice2, %x2, %x2
        sadd16 %twice1, %x1, %x1
        sadd16 %four2, %twice2, %twice2
        sadd16 %four1, %twice1, %twice1
        ssub16 %evens, %four2, %x4
        ssub16 %odds, %four1, %x3
        sadd16 %y1, %evens, %odds
        ssub16 %y2, %evens, %odds
        sadd16 %y3, %even, %odd2
        ssub16 %y4, %even, %odd2
        ssub16 %rest, %right, %odd2
        ssub16 %y5, %rest, %odd2""",
    ),
    Transform(
        ((1, 0, 0), (1, 1, 1), (1, -1, 1), (1, 2, 4), (1, -2, 4), (0, 0, 1)),
        """sadd16 %ends, %x0, %x2
        sadd16 %y1, %ends, %x1
        ssub16 %y2, %ends, %x1
        sadd16 %plus, %y1, %x2
        sadd16 %minus, %y2, %x2
        sadd16 %plus2, %plus, %plus
        sadd16 %minus2, %minus, %minus
        ssub16 %y3, %plus2, %x0
        ssub16 %y4, %minus2, %x0""",
    ),
    Transform(
        ((6, 4, 4, 1, 1, 0), (0, 4, -4, 2, -2, 0), (0, 4, 4, 4, 4, 0), (0, 4, -4, 8, -8, 24)),
        """add %sum1, %x1, %x2
        sub %difference1, %x1, %x2
        add %sum2, %x3, %x4
        sub %difference2, %x3, %x4
        add %first3, %x0, %x0, lsl #1
        add %last3, %x5, %x5, lsl #1
        lsl %sum4, %sum1, #2
        lsl %difference4, %difference1, #2
        add %part0, %sum2, %first3, lsl #1
        add %part3, %difference2, %last3
        add %y0, %part0, %sum4
        add %y1, %difference4, %difference2, lsl #1
        add %y2, %sum4, %sum2, lsl #2
        add %y3, %difference4, %part3, lsl #3""",
    ),
    gain=24,
)

ACROSS = (_TWO_ACROSS, _FOUR_ACROSS)
