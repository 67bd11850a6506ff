"""Running a graph on many samples, in LiteRT's worker process.

These runs use LiteRT's optimised kernels, which are ten times as fast as the reference ones and differ from them by
about one step. Tensors are summarised in the worker, because all their values would not fit in memory.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnbake.data.values import to_real, to_stored
from nnbake.ir import Graph, Op, Tensor
from nnbake.ir.ops.convolution import CONVOLUTIONS
from nnbake.quantize.statistics import Statistics
from nnbake.reference.interpreter import call_litert
from nnbake.tflite import write_model

_BATCH_ELEMENTS = 1 << 21  # summarising so many at once spreads the cost of NumPy's calls

Summary = Callable[[np.ndarray], np.ndarray]  # It runs in the worker, so it cannot be a lambda.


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


@dataclass(frozen=True)
class _Job:
    model: bytes
    inputs: list[np.ndarray]
    resets: bool
    has_resources: bool


def whole(values: np.ndarray) -> np.ndarray:
    return values


def channel_peaks(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(values).reshape(-1, values.shape[-1]).max(axis=0))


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
    graph = replace(graph, ops=[new for op in graph.ops for new in _quickly(op)])
    numbers = {tensor: number for number, tensor in enumerate(graph.tensors())}  # as the writer numbers them
    job = _Job(
        write_model(graph), feed.stored_for(graph), not feed.stateful, any(t.dtype == "resource" for t in numbers)
    )
    members = [([numbers[tensor] for tensor in group], key in with_peaks) for key, group in groups.items()]
    values, statistics = call_litert(_observe, job, [(numbers[x], summary) for x, summary in kept], members, counted)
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


def _observe(
    job: _Job, kept: list[tuple[int, Summary]], groups: list[tuple[list[int], bool]], counted: np.ndarray
) -> tuple[list[np.ndarray], list[Statistics]]:
    statistics = [Statistics() for _ in groups]
    pending: list[list[np.ndarray]] = [[] for _ in groups]
    rows, elements = [], 0
    wanted = {*(index for index, _ in kept), *(index for group, _ in groups for index in group)}
    for number, read in enumerate(_runs(job, wanted)):
        rows.append([summary(read[index]) for index, summary in kept])
        if counted[number]:
            for arrays, (group, _) in zip(pending, groups, strict=True):
                arrays += [read[index] for index in group]
            elements += sum(array.size for array in read.values())
        if elements > _BATCH_ELEMENTS or number == len(counted) - 1:
            for seen, arrays, (_, peaks) in zip(statistics, pending, groups, strict=True):
                seen.include(np.array(arrays), peaks)
                arrays.clear()
            elements = 0
    return [np.array(column) for column in zip(*rows, strict=True)], statistics


def _runs(job: _Job, wanted: set[int]) -> Iterator[dict[int, np.ndarray]]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    for number, values in enumerate(zip(*job.inputs, strict=True)):
        if number == 0 or (job.resets and job.has_resources):  # nothing but a new interpreter clears resources
            interpreter = Interpreter(
                model_content=job.model,
                experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                experimental_preserve_all_tensors=True,
                num_threads=1,
            )
            interpreter.allocate_tensors()
            inputs = interpreter.get_input_details()
        elif job.resets:
            interpreter.reset_all_variables()
        for detail, value in zip(inputs, values, strict=True):
            interpreter.set_tensor(detail["index"], value.reshape(detail["shape"]))
        interpreter.invoke()
        yield {index: interpreter.get_tensor(index) for index in wanted}
