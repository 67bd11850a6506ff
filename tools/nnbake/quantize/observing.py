"""The part of `running` that runs in LiteRT's worker. It imports little, so that the worker is soon ready."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nnbake.quantize.statistics import Statistics

_BATCH_ELEMENTS = 1 << 21  # summarising so many at once spreads the cost of NumPy's calls

Summary = Callable[[np.ndarray], np.ndarray]  # It is sent to the worker, so it cannot be a lambda.


@dataclass(frozen=True)
class Job:
    """The model has an output for each summary, and then one for each group, which stacks that group's tensors."""

    model: bytes
    inputs: list[np.ndarray]
    resets: bool
    has_resources: bool
    summaries: list[Summary]
    with_peaks: list[bool]  # for each group
    counted: np.ndarray  # for each sample, whether the groups' statistics take it in


def whole(values: np.ndarray) -> np.ndarray:
    return values


def channel_peaks(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(values).reshape(-1, values.shape[-1]).max(axis=0))


def run_job(job: Job) -> tuple[list[np.ndarray], list[Statistics]]:
    statistics = [Statistics() for _ in job.with_peaks]
    rows, pending, elements = [], [], 0
    for number, outputs in enumerate(_outputs(job)):
        rows.append([summary(values) for summary, values in zip(job.summaries, outputs, strict=False)])
        if job.counted[number]:
            pending.append(outputs[len(job.summaries) :])
            elements += sum(stack.size for stack in pending[-1])
        if pending and (elements > _BATCH_ELEMENTS or number == len(job.counted) - 1):
            for seen, stacks, peaks in zip(statistics, zip(*pending, strict=True), job.with_peaks, strict=True):
                seen.include(np.concatenate(stacks), peaks)
            pending, elements = [], 0
    return [np.array(column) for column in zip(*rows, strict=True)], statistics


def _outputs(job: Job) -> Iterator[list[np.ndarray]]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    for number, values in enumerate(zip(*job.inputs, strict=True)):
        if number == 0 or (job.resets and job.has_resources):  # nothing but a new interpreter clears resources
            interpreter = Interpreter(
                model_content=job.model,
                experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
                num_threads=1,
            )
            interpreter.allocate_tensors()
            inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        elif job.resets:
            interpreter.reset_all_variables()
        for detail, value in zip(inputs, values, strict=True):
            interpreter.set_tensor(detail["index"], value.reshape(detail["shape"]))
        interpreter.invoke()
        yield [interpreter.get_tensor(detail["index"]) for detail in outputs]
