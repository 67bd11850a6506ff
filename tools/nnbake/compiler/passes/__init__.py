"""Rewrites of the graph, in place. None changes a value that the model computes."""

from collections.abc import Callable

from nnbake.compiler.passes.channels import remove_idle_channels
from nnbake.compiler.passes.constants import fold_constants
from nnbake.compiler.passes.dead_code import remove_dead_ops
from nnbake.compiler.passes.dilation import restore_dilation
from nnbake.compiler.passes.lstm import fuse_last_steps, resolve_lstms
from nnbake.compiler.passes.macs import count_macs
from nnbake.compiler.passes.pooled_spread import fuse_pooled_spreads
from nnbake.compiler.passes.rearrangements import absorb_permutations, pad_after_reshaping
from nnbake.compiler.passes.streaming import keep_windows
from nnbake.compiler.passes.tables import fuse_tables
from nnbake.compiler.passes.variables import resolve_variables
from nnbake.compiler.passes.windows import fold_padding, read_unsigned_input, resolve_windows
from nnbake.ir import Graph

Pass = Callable[[Graph], None]

# Before the checks, on any graph that could be read: what is left is what has to be supported.
SIMPLIFY: list[Pass] = [
    resolve_variables,
    remove_dead_ops,
    fold_constants,
]

# After the checks: the form that the lowerings expect.
NORMALISE: list[Pass] = [
    resolve_windows,
    resolve_lstms,
    count_macs,
]

# Optional: these merge layers, so `validate` turns them off to find which one is wrong.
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
    fuse_pooled_spreads,
    keep_windows,
    remove_dead_ops,
]
