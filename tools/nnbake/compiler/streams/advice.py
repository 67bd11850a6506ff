"""Finding hops near a given one that reuse more, as those do that the strides divide."""

from nnbake.compiler.streams.overlap import Reuse, one_hop, reusing_layers
from nnbake.ir import Graph
from nnbake.ir.stream import Stream

_FARTHEST = 64  # rows from the given hop
_WORTH_NAMING = 0.8  # of its MACs


def better_hops(graph: Graph, stream: Stream) -> list[int]:
    """Return the nearest such hop below and the nearest above. The graph is as the passes have left it."""
    if not stream.overlaps:
        return []

    def macs(hop: int, layers: int) -> int:
        return sum(op.macs for op in one_hop(graph, hop, Reuse(layers, near_top=True)).graph.ops)

    own_layers = len(reusing_layers(graph, stream.hop))
    own_macs = macs(stream.hop, own_layers)

    def nearest(hops: range) -> int | None:
        """Of the hops in which the most layers reuse rows, this is the first."""
        layers = {hop: len(reusing_layers(graph, hop)) for hop in hops[:_FARTHEST]}
        hop = max(layers, key=layers.__getitem__, default=None)
        is_better = hop and layers[hop] > own_layers and macs(hop, layers[hop]) < _WORTH_NAMING * own_macs
        return hop if is_better else None

    return list(filter(None, map(nearest, (range(stream.hop - 1, 0, -1), range(stream.hop + 1, stream.rows)))))
