"""Merging element-wise operators on bytes into one table, where all depend on a single tensor."""

from nnbake.compiler.tables import can_tabulate, table_input
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops import BINARY
from nnbake.ir.ops.fusions import TableAttributes

_LONGEST_CHAIN = 16


def fuse_tables(graph: Graph) -> None:
    """Each result gets a table straight from its root. Dead code removal then drops the steps between."""
    chains: dict[Tensor, tuple[Tensor, list[Op]]] = {}  # for each result, its root and the operators since
    for position, op in enumerate(graph.ops):
        if not (table_input(op) or (op.kind in BINARY and can_tabulate(op) and op.outputs[0].itemsize == 1)):
            continue
        output = op.outputs[0]
        found = [chains.get(t, (t, [])) for t in op.inputs if not (t.constant and t.size == 1)]
        roots = {root for root, _ in found}
        if len(roots) != 1:
            continue
        (root,) = roots
        ops = [*dict.fromkeys(earlier for _, chain in found for earlier in chain), op]
        if len(ops) <= _LONGEST_CHAIN:
            chains[output] = root, ops
            if len(ops) > 1:
                layers = tuple(sorted(layer for member in ops for layer in member.layers))
                graph.ops[position] = Op("table", [root], [output], TableAttributes(ops=tuple(ops)), layers=layers)
