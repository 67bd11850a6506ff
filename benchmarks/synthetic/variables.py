"""Models that keep state in resource variables."""

from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops.variables import CallOnceAttributes, VariableAttributes
from synthetic.layers import Builder


class Stateful(Builder):
    """What is read from a variable is sampled like an input, and stops being one in the finished graph."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.setup: list[Op] = []
        self.reads: list[Tensor] = []

    def handle(self, name: str, ops: list[Op]) -> Tensor:
        ops.append(Op("VAR_HANDLE", [], [Tensor(name, (), "resource")], VariableAttributes(name=name.encode())))
        return ops[-1].outputs[0]

    def declare(self, name: str, shape: tuple[int, ...], like: Tensor) -> None:
        self.setup.append(Op("ASSIGN_VARIABLE", [self.handle(name, self.setup), self.random_constant(shape, like)], []))

    def read(self, name: str, shape: tuple[int, ...], like: Tensor) -> Tensor:
        self.reads.append(self.input(shape, like.dtype, like.quantization))
        self.ops.append(Op("READ_VARIABLE", [self.handle(name, self.ops)], [self.reads[-1]]))
        return self.reads[-1]

    def assign(self, name: str, value: Tensor) -> None:
        self.ops.append(Op("ASSIGN_VARIABLE", [self.handle(name, self.ops), value], []))

    def finished(self, *outputs: Tensor) -> Graph:
        call = Op("CALL_ONCE", [], [], CallOnceAttributes(subgraph=1))
        inputs = [tensor for tensor in self.inputs if tensor not in self.reads]
        return Graph([call, *self.ops], inputs, list(outputs), subgraphs=[Graph(self.setup, [], [])])


def streaming(seed: int, fresh: int = 1, depth: int = 6) -> Graph:
    """Each layer remembers the last rows of its input, as wake-word models do."""
    b = Stateful(seed)
    x = b.input((1, fresh, 1, depth))
    for name, rows in (("first", 4), ("second", 2), ("third", 7)):
        shape = (1, rows, 1, x.shape[3])
        b.declare(name, shape, x)
        window = b.concatenate([b.read(name, shape, x), x], 1)
        b.assign(name, b.op("SLICE", window, b.constant([0, fresh, 0, 0]), b.constant(shape)))
        x = b.conv(b.depthwise(window, (rows + 1, 1), padding="valid"), depth + 3, 1, activation="relu")
    return b.finished(x)
