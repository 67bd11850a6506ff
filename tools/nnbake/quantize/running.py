"""Running a graph on many samples, in LiteRT's worker process.

These runs use LiteRT's optimised kernels, which are ten times as fast as the reference ones and differ from them by
about one step. Tensors are summarised in the worker, because all their values would not fit in memory.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnbake.data.values import to_real, to_stored
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops import OPERATORS
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.quantize.observing import Job, Summary, run_job, whole
from nnbake.quantize.statistics import Statistics
from nnbake.reference.interpreter import call_litert
from nnbake.tflite import write_model


@dataclass(frozen=True)
class Feed:
    inputs: list[np.ndarray]  # for each of the model's inputs, the real values of all the samples
    stateful: bool  # the samples are a stream, along which state is kept

    def __len__(self) -> int:
        return len(self.inputs[0])

    def stored_for(self, graph: Graph) -> list[np.ndarray]:
        """Return the samples as the graph's inputs hold them. Converting all at once would take far more memory."""
        pairs = zip(self.inputs, graph.inputs, strict=True)
        return [np.array([to_stored(sample, tensor) for sample in array]) for array, tensor in pairs]

    def only(self, mask: np.ndarray) -> "Feed":
        return Feed([array[mask] for array in self.inputs], self.stateful)

    def first(self, count: int) -> "Feed":
        return Feed([array[:count] for array in self.inputs], self.stateful)


def values_of(graph: Graph, feed: Feed, tensors: Sequence[Tensor], summary: Summary = whole) -> list[np.ndarray]:
    """Return the real values of each of these tensors for all the samples."""
    return observe(graph, feed, [(tensor, summary) for tensor in tensors], {}, (), np.zeros(len(feed), bool))[0]


def observe(
    graph: Graph,
    feed: Feed,
    kept: Sequence[tuple[Tensor, Summary]],
    groups: Mapping[Tensor, list[Tensor]],
    with_peaks: Collection[Tensor],
    counted: np.ndarray,
) -> tuple[list[np.ndarray], dict[Tensor, Statistics]]:
    """Return the values of the `kept` tensors, and statistics for each group of tensors over the `counted` samples.

    Each kept tensor comes with a function that makes what is kept of its values in one sample.
    """
    stackings = [_stacking(group) for group in groups.values()]
    ops = [new for op in graph.ops for new in _quickly(op)] + stackings
    outputs = [tensor for tensor, _ in kept] + [op.outputs[0] for op in stackings]
    job = Job(
        model=write_model(replace(graph, ops=ops, outputs=outputs), only_to_run=True),
        inputs=feed.stored_for(graph),
        resets=not feed.stateful,
        has_resources=any(tensor.dtype == "resource" for tensor in graph.tensors()),
        summaries=[summary for _, summary in kept],
        with_peaks=[key in with_peaks for key in groups],
        counted=counted,
    )
    values, statistics = call_litert(run_job, job)
    real = [to_real(array, tensor) for array, (tensor, _) in zip(values, kept, strict=True)]
    return real, dict(zip(groups, statistics, strict=True))


def _quickly(op: Op) -> list[Op]:
    """LiteRT has no optimised int16 convolutions. Its float ones, between conversions, are within a step of them."""
    if op.kind not in CONVOLUTIONS or op.outputs[0].dtype != "int16":
        return [op]
    (source, *constants), (result,) = op.inputs, op.outputs
    before, after = (Tensor(tensor.name, tensor.shape, "float32") for tensor in (source, result))
    reals = [Tensor(tensor.name, tensor.shape, "float32", data=tensor.real_values()) for tensor in constants]
    convolution = replace(op, inputs=[before, *reals], outputs=[after])
    return [Op("DEQUANTIZE", [source], [before]), convolution, Op("QUANTIZE", [after], [result])]


def _stacking(group: list[Tensor]) -> Op:
    """Unrolled steps tie hundreds of tensors, and reading each from Python would take longer than the run itself."""
    stack = Tensor("stack", (len(group), *group[0].shape), "float32")
    return Op("PACK", group, [stack], OPERATORS["PACK"].attributes())
