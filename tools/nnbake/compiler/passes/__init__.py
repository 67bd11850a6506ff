"""Rewrites of the graph. Each works in place, and none changes a value that the model computes."""

from collections.abc import Callable

from nnbake.compiler.passes.channels import remove_idle_channels
from nnbake.compiler.passes.compact_weights import widen_constants
from nnbake.compiler.passes.constants import fold_constants
from nnbake.compiler.passes.cropping import crop_unread_edges
from nnbake.compiler.passes.dead_code import remove_dead_ops
from nnbake.compiler.passes.dilation import restore_dilation
from nnbake.compiler.passes.lstm import fuse_last_steps
from nnbake.compiler.passes.pooled_expansion import fuse_pooled_expansions
from nnbake.compiler.passes.rearrangements import absorb_permutations, pad_after_reshaping
from nnbake.compiler.passes.streaming import keep_windows
from nnbake.compiler.passes.tables import fuse_tables
from nnbake.compiler.passes.unsigned import centre_weights, rescale_before_joining
from nnbake.compiler.passes.variables import resolve_variables
from nnbake.compiler.passes.windows import fold_padding, read_unsigned_input
from nnbake.compiler.support import check_support
from nnbake.ir import Graph
from nnbake.ir.ops import OPERATORS

Pass = Callable[[Graph], None]

# These run before the checks, on any graph that could be read: what is left is what has to be supported.
SIMPLIFY: list[Pass] = [
    resolve_variables,
    remove_dead_ops,
    widen_constants,
    fold_constants,
]

# These merge layers, so `validate` turns them off to find which one is wrong.
FUSE: list[Pass] = [
    fuse_tables,
    absorb_permutations,
    restore_dilation,
    pad_after_reshaping,
    fold_padding,
    read_unsigned_input,
    fuse_last_steps,
    remove_dead_ops,
    remove_idle_channels,
    crop_unread_edges,
    fuse_pooled_expansions,
    keep_windows,
    remove_dead_ops,
]


def simplified(original: Graph) -> Graph:
    """Return a copy of the graph that is ready for lowering. Raises BadInput if it cannot be compiled."""
    graph = original.copy()
    for rewrite in SIMPLIFY:
        rewrite(graph)
    check_support(graph)
    centre_weights(graph)
    rescale_before_joining(graph)
    for op in graph.ops:
        op.macs = OPERATORS[op.kind].macs(op)  # now, before fusing removes the needless ones
    return graph


def fuse(graph: Graph) -> None:
    """Merge layers of a graph that `simplified` gave."""
    for rewrite in FUSE:
        rewrite(graph)
