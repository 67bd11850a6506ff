"""A plain recurrent layer as a WHILE loop, in each of the ways in which converters collect its results."""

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


def recurrent_loop(style, steps=5, limit=None):
    """The loop's values are its counter, the list, the state and the input. `limit` replaces the number of turns."""
    list_shape, list_type = ((), "variant") if style == "Flex" else ((steps, 1, UNITS), "float32")

    def values():
        shapes = [((), "int32"), (list_shape, list_type), ((1, UNITS), "float32"), ((steps, 1, FEATURES), "float32")]
        return [Tensor("value", *each) for each in shapes]

    ops, taken = _Ops(), values()
    condition = Graph(ops, taken, [ops.add("LESS", [taken[0], constant(limit or steps)], dtype="bool")])

    ops, x, given = _Ops(), Tensor("x", (steps, 1, FEATURES), "float32"), values()
    if style == "Flex":
        empty = ops.add("FlexTensorListReserve", [constant([-1, UNITS]), constant(steps)], dtype="variant")
    else:
        empty = constant(np.zeros(list_shape), "float32")
    attributes = OPERATORS["WHILE"].attributes(condition=1, body=2)
    ops.append(Op("WHILE", [constant(0), empty, constant([[0.5] * UNITS], "float32"), x], given, attributes))
    every_step = given[1]
    if style == "Flex":
        every_step = ops.add("FlexTensorListStack", [every_step, constant([-1, UNITS])], (steps, 1, UNITS))
    return Graph(ops, [x], [every_step, given[2]], subgraphs=[condition, _body(style, values())])


def _body(style, taken):
    (counter, results, state, x), ops, rng = taken, _Ops(), np.random.default_rng(0)
    step = ops.add("GATHER", [x, counter], (1, FEATURES))
    terms = [
        ops.add("FULLY_CONNECTED", [vector, constant(rng.normal(size=(UNITS, vector.size)), "float32")], (1, UNITS))
        for vector in (step, state)
    ]
    state = ops.add("TANH", [ops.add("ADD", terms, (1, UNITS))], (1, UNITS))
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
    return Graph(ops, taken, [following, updated, state, x])
