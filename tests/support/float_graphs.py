"""Float graphs with random weights, their samples, and their results in LiteRT: the quantizer's test inputs."""

import numpy as np

from nnbake.data.values import to_real, to_stored
from nnbake.importers.builder import append, append_many, floats, integers
from nnbake.importers.recurrent import Cell, recur, without_unread
from nnbake.ir import STATE_KEY, Activation, Graph, Tensor
from nnbake.ir.ops.activations import LeakyReluAttributes
from nnbake.ir.ops.convolution import ConvolutionAttributes
from nnbake.ir.ops.dense import DenseAttributes
from nnbake.ir.ops.joins import JoinAttributes
from nnbake.ir.ops.matmul import MatMulAttributes
from nnbake.ir.ops.pooling import PoolAttributes
from nnbake.ir.ops.reductions import ReductionAttributes
from nnbake.reference import run_reference
from nnbake.tflite import read_model, write_model

_FUNCTIONS = ("RELU", "RELU6", "LOGISTIC", "TANH", "ELU", "GELU", "HARD_SWISH", "ABS", "NEG", "SQUARE", "SIN")
_NORMALISERS = ("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION")


class Net:
    def __init__(self, *shape, seed=0):
        self.rng = np.random.default_rng(seed)
        self.input = Tensor("input", (1, *shape), "float32")
        self._graph = Graph([], [self.input], [])

    def graph(self, *outputs):
        self._graph.outputs = list(outputs)
        self._graph.ops = without_unread(self._graph.ops, outputs)
        return self._graph

    def samples(self, count=100):
        return self.rng.normal(size=(count, *self.input.shape[1:])).astype(np.float32)

    def op(self, kind, *inputs, name=None, attributes=None):
        tensors = [x if isinstance(x, Tensor) else floats("constant", x) for x in inputs]
        name = name or f"{kind.lower()}_{len(self._graph.ops)}"
        return append(self._graph, kind, name, *tensors, attributes=attributes)

    def weights(self, *shape):
        return self.rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))

    def dense(self, x, units, activation="none", name=None, weights=None, bias=None):
        weights = self.weights(units, x.shape[-1]) if weights is None else weights
        bias = self.rng.normal(0, 0.3, units) if bias is None else bias
        attributes = DenseAttributes(activation=Activation(activation), keep_dims=True)
        return self.op("FULLY_CONNECTED", x, weights, bias, name=name, attributes=attributes)

    def conv(self, x, filters=None):
        """Without `filters` it is depthwise. The picture keeps its size."""
        same = ConvolutionAttributes(margins=((1, 1), (1, 1)))
        if filters is None:
            weights = np.moveaxis(self.weights(x.shape[-1], 3, 3), 0, -1)[None]
            return self.op("DEPTHWISE_CONV_2D", x, weights, np.zeros(x.shape[-1]), attributes=same)
        return self.op("CONV_2D", x, self.weights(filters, 3, 3, x.shape[-1]), np.zeros(filters), attributes=same)

    def batch_norm(self, x):
        gains = self.rng.uniform(0.5, 2, x.shape[-1]) * self.rng.choice([-1, 1], x.shape[-1])
        return self.op("ADD", self.op("MUL", gains, x), self.rng.normal(size=x.shape[-1]))

    def reshape(self, x, *shape):
        return self.op("RESHAPE", x, integers("shape", (1, *shape)))

    def mean(self, x, *axes):
        return self.op("MEAN", x, integers("axes", axes), attributes=ReductionAttributes(keep_dims=True))

    def recurrent(self, x, kind, units, stateful=False, **options):
        rows = units * {"LSTM": 4, "GRU": 3, "RNN": 1}[kind]
        matrices = {"weights": self.weights(rows, x.shape[-1]), "recurrent_weights": self.weights(rows, units)}
        cell = Cell(kind=kind, **matrices, bias=self.rng.normal(0, 0.3, rows))
        self._graph.metadata[STATE_KEY] = b"keep" if stateful else b"reset"
        return recur(self._graph, f"{kind.lower()}_{len(self._graph.ops)}", cell, x, stateful=stateful, **options)

    def random_layer(self, x, stateful):
        """Return something of the picture x, as another picture."""
        rng, (_, height, width, channels) = self.rng, x.shape
        size = int(rng.integers(1, 9))

        def pick(choices):
            return choices[rng.integers(len(choices))]

        def pool():
            window = PoolAttributes(size=pick([(min(2, height), 1), (height, width)]))
            return self.op(pick(["MAX_POOL_2D", "AVERAGE_POOL_2D"]), x, attributes=window)

        def branches():
            kinds = ["ADD", "SUB", "MUL", "MAXIMUM", "SQUARED_DIFFERENCE"]
            return self.op(pick(kinds), x, pick([self.conv(x, channels), self.mean(x, 1, 2)]))

        def join():
            parts = [x, self.op(pick(_FUNCTIONS), x), self.dense(x, size)]
            return self.op("CONCATENATION", *parts, attributes=JoinAttributes(axis=3))

        def gate():
            value, logit = append_many(self._graph, "SPLIT", "halves", [integers("axis", 3), self.conv(x, 2 * size)], 2)
            return self.op("MUL", value, self.op("LOGISTIC", logit))

        def attention():
            scores = self.op("BATCH_MATMUL", x, x, attributes=MatMulAttributes(transpose_right=True))
            return self.op("BATCH_MATMUL", self.op("SOFTMAX", scores), x)

        def layer_norm():
            centred = self.op("SUB", x, self.mean(x, 3))
            variance = self.op("ADD", self.mean(self.op("SQUARE", centred), 3), 1e-3)
            return self.batch_norm(self.op("MUL", centred, self.op("RSQRT", variance)))

        def recurrence():
            kind, rows = pick(["LSTM", "GRU", "RNN"]), self.reshape(x, height, width * channels)
            sequence = self.recurrent(rows, kind, size, stateful, backwards=pick([False, True])).sequence
            return self.reshape(sequence, height, 1, size)

        layers = [
            lambda: self.conv(x, size),
            lambda: self.op("RELU", self.batch_norm(self.conv(x))),
            lambda: self.dense(x, size, pick(["none", "relu", "relu6"])),
            lambda: self.batch_norm(x),
            lambda: self.op(pick(_FUNCTIONS), x),
            lambda: self.op(pick(_NORMALISERS), x),
            lambda: self.op("LEAKY_RELU", x, attributes=LeakyReluAttributes(alpha=0.2)),
            lambda: self.op(pick(["ADD", "SUB", "MUL", "DIV", "MINIMUM"]), x, 10 ** rng.uniform(-2, 2)),
            lambda: self.op(pick(["ADD", "MUL"]), rng.normal(size=x.shape), x),
            lambda: self.op("PRELU", x, rng.uniform(-0.5, 0.5, channels)),
            lambda: self.op("PAD", x, integers("amounts", [[0, 0], [1, 0], [0, 1], [0, 0]])),
            lambda: self.op("TRANSPOSE", x, integers("order", [0, 2, 1, 3])),
            lambda: self.op("RESIZE_BILINEAR", x, integers("size", [5, 3])),
        ]
        return pick([*layers, pool, branches, join, gate, attention, layer_norm, recurrence])()


def random_float_graph(seed):
    """Return the graph, and samples for it."""
    rng = np.random.default_rng(seed)
    net = Net(*rng.integers(2, 7, 3).tolist(), seed=seed)
    values, stateful = [net.input], rng.random() < 0.3
    for _ in range(rng.integers(2, 7)):
        values.append(net.random_layer(values[-1], stateful))
    return net.graph(*values[-1 : -int(rng.integers(2, 4)) : -1]), net.samples(32)


def outputs_of(model, samples, reset=True):
    """Return the real values of each output of a graph or a file, from LiteRT's reference kernels."""
    model = read_model(write_model(model) if isinstance(model, Graph) else model)
    runs = run_reference(model.data, [[x] for x in to_stored(samples, model.graph.inputs[0])], reset=reset)
    return [to_real(np.concatenate([run.outputs[n] for run in runs]), y) for n, y in enumerate(model.graph.outputs)]


def share_of_deviation(actual, expected):
    """The quantizer's measure of error, worked out independently of it."""
    expected = np.asarray(expected, float)
    return np.sqrt(np.mean((actual.reshape(expected.shape) - expected) ** 2) / expected.var(axis=0).mean())
