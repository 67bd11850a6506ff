"""The sets of kernels that can compute a model. They differ in what they keep in RAM to save cycles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

from nnbake.backends import Backend
from nnbake.compiler import passes
from nnbake.compiler.kernels import Front, kernels_of, kernels_of_hop
from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.storage import Storage
from nnbake.compiler.result import Options
from nnbake.compiler.schedule.choice import Chooser, serving_aim
from nnbake.compiler.streams.overlap import Hop, Reuse, one_hop, reusing_layers
from nnbake.compiler.usual_ram import usual_ram
from nnbake.ir import Graph
from nnbake.ir.stream import Stream


@dataclass(frozen=True, eq=False)
class Layout:
    graph: Graph  # after the passes
    storage: Storage
    liveness: Liveness
    chooser: Chooser
    front: Front | None  # of a stream


def layouts(original: Graph, backend: Backend, options: Options, stream: Stream | None) -> list[Callable[[], Layout]]:
    """The one that should serve the aim best comes first. Most search for their plans only when first called.

    One that turns out to be like the one before returns that same layout.
    """
    graph = passes.simplified(original)
    ram_unasked = usual_ram(graph)
    if options.fuse:
        passes.fuse(graph)

    def searched(storage: Storage, front: Front | None, ram: int) -> Layout:
        liveness = Liveness(storage)
        chooser = Chooser(storage, liveness, options.optimize, ram, is_frame=bool(stream and not stream.overlaps))
        return Layout(graph, storage, liveness, chooser, front)

    @cache
    def whole(chosen: Backend) -> Layout:
        if stream is None:
            return searched(kernels_of(graph, chosen, options.fuse), None, ram_unasked)
        frame = Hop(graph, views=[], shifts=0, kept=[])
        return searched(*kernels_of_hop(frame, stream, chosen, options.fuse), ram_unasked)

    if stream is None or not stream.overlaps:
        rewritten, plain = partial(whole, backend), partial(whole, replace(backend, rewrites=()))
        if stream is None and options.optimize != "speed":  # A back end's own rewrites spend some RAM for speed.
            return [plain]
        either: list[Callable[[], Layout]] = [
            rewritten,
            lambda: plain() if rewritten().storage.is_rewritten else rewritten(),
        ]
        if options.optimize == "speed":
            return either
        # A frame keeps so few rows that the rewrites may also save it some scratch, and only a search tells.
        wanted = [layout().chooser.wanted() for layout in either]
        best = serving_aim(options.optimize, [(round(plan.cycles), plan.ram, plan.flash) for plan in wanted])
        return [either.pop(best), *either]

    most = len(reusing_layers(graph, stream.hop))
    amounts = [Reuse(most, near_top=most > 0), *(Reuse(layers, near_top=False) for layers in (most, most // 2, 0))]
    hops = [one_hop(graph, stream.hop, reuse) for reuse in dict.fromkeys(amounts)]
    rams = [_usual_ram(hop) for hop in hops[:-1]] + [graph.inputs[0].nbytes + ram_unasked]  # The last reuses nothing.

    def of_hop(hop: Hop, ram: int) -> Layout:
        return searched(*kernels_of_hop(hop, stream, backend, options.fuse), ram)

    # A search takes long, so MACs stand in for the cycles here, and the operators for the flash.
    rough = [
        (sum(op.macs for op in hop.graph.ops), ram, len(hop.graph.ops)) for hop, ram in zip(hops, rams, strict=True)
    ]
    found: list[Callable[[], Layout]] = [cache(partial(of_hop, *each)) for each in zip(hops, rams, strict=True)]
    return [found.pop(serving_aim(options.optimize, rough)), *found]


def _usual_ram(hop: Hop) -> int:
    """The kept rows come on top of what the layers need, and their views take nothing."""
    kept, views = sum(state.nbytes for state in hop.kept), {view.tensor for view in hop.views}
    ops = [
        replace(op, inputs=[t for t in op.inputs if t not in views], outputs=[t for t in op.outputs if t not in views])
        for op in hop.graph.ops
    ]
    return kept + usual_ram(replace(hop.graph, ops=ops))
