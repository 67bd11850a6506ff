"""A plain recurrent layer or an LSTM as a WHILE loop, in each of the ways in which converters collect its results."""

import numpy as np

from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops import OPERATORS

STYLES = ("slices", "DYNAMIC_UPDATE_SLICE", "Flex")
FEATURES, UNITS = 3, 4


def constant(values, dtype="int32"):
    data = np.array(values, dtype)
    return Tensor("constant", data.shape, dtype, data=data)


class _Ops(list):
    def add(self, kind, inputs, shape=(), dtype="float32", **attributes):
        output = Tensor(f"model/rnn/{kind}", shape, dtype)
        known = [OPERATORS[kind].attributes(**attributes)] if kind in OPERATORS else []
        self.append(Op(kind, inputs, [output], *known))
        return output


def recurrent_loop(style, steps=5, limit=None, lstm=False):
    """The loop's values are its counter, the list, the input and the states. `limit` replaces the number of turns."""
    list_shape, list_type = ((), "variant") if style == "Flex" else ((steps, 1, UNITS), "float32")
    states = [constant([[level] * UNITS], "float32") for level in ((0, 0) if lstm else (0.5,))]

    def values():
        shapes = [((), "int32"), (list_shape, list_type), ((steps, 1, FEATURES), "float32")]
        return [Tensor("value", *each) for each in shapes + [((1, UNITS), "float32")] * len(states)]

    ops, taken = _Ops(), values()
    condition = Graph(ops, taken, [ops.add("LESS", [taken[0], constant(limit or steps)], dtype="bool")])

    ops, x, given = _Ops(), Tensor("x", (steps, 1, FEATURES), "float32"), values()
    if style == "Flex":
        empty = ops.add("FlexTensorListReserve", [constant([-1, UNITS]), constant(steps)], dtype="variant")
    else:
        empty = constant(np.zeros(list_shape), "float32")
    attributes = OPERATORS["WHILE"].attributes(condition=1, body=2)
    ops.append(Op("WHILE", [constant(0), empty, x, *states], given, attributes))
    every_step = given[1]
    if style == "Flex":
        every_step = ops.add("FlexTensorListStack", [every_step, constant([-1, UNITS])], (steps, 1, UNITS))
    return Graph(ops, [x], [every_step, given[3]], subgraphs=[condition, _body(style, values())])


def _next_states(ops, step, hidden, cell=None):
    rng, width = np.random.default_rng(0), 4 * UNITS if cell else UNITS

    def weights(*shape):
        return constant(rng.normal(size=shape), "float32")

    def apply(kind, *inputs):
        return ops.add(kind, list(inputs), (1, UNITS))

    terms = [ops.add("FULLY_CONNECTED", [vector, weights(width, vector.size)], (1, width)) for vector in (hidden, step)]
    total = ops.add("ADD", [ops.add("ADD", terms, (1, width)), weights(width)], (1, width))
    if not cell:
        return [apply("TANH", total)]
    gates = [Tensor("gate", (1, UNITS), "float32") for _ in range(4)]
    ops.append(Op("SPLIT", [constant(1), total], gates))
    added = apply("MUL", apply("LOGISTIC", gates[0]), apply("TANH", gates[2]))
    cell = apply("ADD", added, apply("MUL", cell, apply("LOGISTIC", gates[1])))
    return [apply("MUL", apply("LOGISTIC", gates[3]), apply("TANH", cell)), cell]


def _body(style, taken):
    (counter, results, x, *states), ops = taken, _Ops()
    state, *cell = _next_states(ops, ops.add("GATHER", [x, counter], (1, FEATURES)), *states)
    following = ops.add("ADD", [counter, constant(1)], dtype="int32")

    def corner(first, rest):
        return ops.add("PACK", [first, constant(rest), constant(rest)], (3,), "int32")

    if style == "Flex":
        updated = ops.add("FlexTensorListSetItem", [results, counter, state], dtype="variant")
    else:
        row = ops.add("RESHAPE", [state, constant([1, 1, UNITS])], (1, 1, UNITS))
        if style == "slices":
            before = ops.add("SLICE", [results, constant([0, 0, 0]), corner(counter, -1)], (1, 1, UNITS))
            after = ops.add("SLICE", [results, corner(following, 0), constant([-1, -1, -1])], (1, 1, UNITS))
            updated = ops.add("CONCATENATION", [before, row, after], results.shape)
        else:
            updated = ops.add(style, [results, row, corner(counter, 0)], results.shape)
    return Graph(ops, taken, [following, updated, x, state, *cell])
