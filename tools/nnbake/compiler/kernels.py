"""From a graph that the passes have finished with to its kernels, in the order in which they will run."""

from dataclasses import replace
from typing import NamedTuple

from nnbake.backends import Backend
from nnbake.compiler.lowering import lower
from nnbake.compiler.memory.storage import Storage
from nnbake.compiler.schedule.order import depth_first
from nnbake.compiler.sharing.channels import share_channels
from nnbake.compiler.sharing.gathers import merge_gathers
from nnbake.compiler.streams.arrival import arrival
from nnbake.compiler.streams.overlap import Hop
from nnbake.ir import Graph, Tensor
from nnbake.ir.problems import Copy, Lowered, View
from nnbake.ir.stream import Stream


class Front(NamedTuple):
    """These are the first kernels of a stream, which run in every hop because later windows reuse their rows."""

    kernels: int
    position: Tensor  # the state that says where the next push goes on
    state: list[Tensor]  # that, and the state that holds rows, none of which is the model's own


def kernels_of(graph: Graph, backend: Backend, fuse: bool) -> Storage:
    storage = _storage(graph, lower(graph), backend, fuse)
    storage.kernels = depth_first(storage)
    return storage


def kernels_of_hop(hop: Hop, stream: Stream, backend: Backend, fuse: bool) -> tuple[Storage, Front]:
    """The kept rows are moved up first, then the pushed rows arrive, and then the layers run."""
    placed = {view.tensor for view in hop.views}
    layers = [
        Copy(item.base, item.tensor, label="copy") if isinstance(item, View) and item.tensor in placed else item
        for item in lower(hop.graph)  # A reshape cannot be a view of its input where it has to lie in state.
    ]
    storage = _storage(hop.graph, [*hop.views, *layers], backend, fuse)
    pushed, kernels = arrival(hop.graph.inputs[0], stream, backend.machine), storage.kernels
    kernels.insert(hop.shifts, pushed)
    count = max((n + 1 for n, kernel in enumerate(kernels) if storage.buffer(kernel.output) in hop.kept), default=0)
    ordered = max(count, 1)
    storage.kernels = kernels[:ordered] + depth_first(replace(storage, kernels=kernels[ordered:]))
    storage.inputs = []
    return storage, Front(count, pushed.state[0], pushed.state + hop.kept)


def _storage(graph: Graph, problems: Lowered, backend: Backend, fuse: bool) -> Storage:
    if fuse:
        problems = merge_gathers(problems, graph.outputs)
    problems = shared = share_channels(problems, graph.outputs, in_place=fuse)
    for rewrite in backend.rewrites if fuse else ():
        problems = rewrite(problems, graph.outputs)
    return replace(Storage.of(graph, problems, backend), is_rewritten=problems is not shared)
