"""Merging element-wise operators into one table, where they lead from one tensor of bytes to another.

The steps between may have any type, so a float activation between DEQUANTIZE and QUANTIZE costs no float arithmetic.
"""

from nnbake.compiler.tables import can_tabulate
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops.fusions import TableAttributes

_LONGEST_CHAIN = 16


def fuse_tables(graph: Graph) -> None:
    """Each result gets a table straight from its root. Dead code removal then drops the steps between."""
    chains: dict[Tensor, tuple[Tensor, list[Op]]] = {}  # for each result, its root and the operators since
    for position, op in enumerate(graph.ops):
        if not can_tabulate(op):
            continue
        output = op.outputs[0]
        found = [chains.get(t, (t, [])) for t in op.inputs if not (t.constant and t.size == 1)]
        roots = {root for root, _ in found}
        if len(roots) != 1:
            continue
        (root,) = roots
        ops = [*dict.fromkeys(earlier for _, chain in found for earlier in chain), op]
        if root.itemsize == 1 and len(ops) <= _LONGEST_CHAIN:
            chains[output] = root, ops
            if len(ops) > 1 and output.itemsize == 1:
                layers = tuple(sorted(layer for member in ops for layer in member.layers))
                graph.ops[position] = Op("table", [root], [output], TableAttributes(ops=tuple(ops)), layers=layers)
