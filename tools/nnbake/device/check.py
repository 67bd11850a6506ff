"""Running inputs on a board and in the interpreter, and comparing what the two give."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from nnbake import reference
from nnbake.common.progress import track
from nnbake.compiler.result import Compiled
from nnbake.device.model import Model
from nnbake.device.runner import Record
from nnbake.ir import Graph
from nnbake.reference import Mismatch
from nnbake.reference.compare import Report

# The interpreter is called for this many runs at a time. The results of all the layers can be large.
_LAYERS_BATCH, _OUTPUTS_BATCH = 5, 256

_Inputs = Sequence[Sequence[np.ndarray]]  # for each run, one array for each input


@dataclass(frozen=True)
class Pass:
    source: str  # "generated", "data" or "repeated"
    inputs: _Inputs
    resets: Collection[int] = (0,)  # the runs before which state is cleared


@dataclass(frozen=True)
class Failure:
    run: int
    source: str  # of the run's inputs: "generated" or "data"
    mismatch: Mismatch
    unfused: str | None = None  # what came of trying again with one kernel for each layer

    def __str__(self) -> str:
        found = f"mismatch on {self.source} input {self.run}, at {self.mismatch}"
        return f"{found}\n{self.unfused}" if self.unfused else found


class Check:
    """Each pass starts from cleared state, and lets it build up between its resets."""

    def __init__(self, model: Model, compiled: Compiled, graph: Graph) -> None:
        self.model, self.compiled, self.graph = model, compiled, graph
        self.names = [tensor.name for tensor in compiled.outputs]
        self.comparison = reference.Comparison(compiled.exact)
        self.results: list[list[np.ndarray]] = []  # the board's outputs in the last pass of `outputs`
        self.hops: list[tuple[int, int]] = []  # of a stream: the cycles of each hop there, and of its longest push
        self.amplified: set[bytes] = set()  # the inputs on which the layers were only close one by one

    def layers(self, tried: Pass, shipped: _Inputs = ()) -> Failure | None:
        """Compare each kernel's results, and then the outputs.

        `shipped` are outputs that NAME_run gave for the same inputs. They are compared in place of the traced run's.
        """
        steps, tensors = self.compiled.steps, reference.probed_tensors(self.compiled.steps)
        sent, inexact = self._runs(tried, "Comparing layers"), not self.compiled.exact
        rows = reference.KeptRows(steps if inexact else ())
        for numbers, inputs, clear in self._batches(tried, _LAYERS_BATCH):
            traces = [self.model.trace(*next(sent), every_hop=inexact) for _ in numbers]
            reports = [_reports(trace.records) for trace in traces]
            kept = [rows.follow(map(_reports, (*trace.earlier, trace.records))) for trace in traces]
            outputs = shipped[numbers.start : numbers.stop] or [trace.outputs for trace in traces]
            arguments = self.compiled.model, steps, inputs, reports
            interpret = partial(reference.run_from_reports, *arguments, reset=clear, tensors=tensors, kept=kept)
            mismatches = self._mismatches(reports, outputs, interpret())
            if any(mismatches) and inexact:
                doubted = compress(inputs, mismatches)
                self.amplified |= {b"".join(array.tobytes() for array in values) for values in doubted}
                mismatches = self._mismatches(reports, outputs, interpret(every_layer=True))
            for number, mismatch in zip(numbers, mismatches, strict=True):
                if mismatch:
                    return Failure(number, tried.source, mismatch)
        return None

    def outputs(self, tried: Pass) -> Failure | None:
        """Compare the outputs of NAME_run, the function that ships."""
        if tried.inputs:
            self.results = []
        failures = self._output_failures(tried)
        if self.compiled.exact:
            return next(failures, None)
        # A model can amplify rounding errors without limit, so only its layers can show whether this is a fault.
        doubted = [failure.run for failure in failures]
        if doubted and self.compiled.stateful:
            return self.layers(tried, self.results)
        for number in doubted:
            if failure := self.layers(Pass(tried.source, [tried.inputs[number]]), [self.results[number]]):
                return replace(failure, run=number)
        return None

    def _mismatches(
        self, reports: Sequence[Sequence[Report]], outputs: _Inputs, runs: Sequence[reference.Run]
    ) -> list[Mismatch | None]:
        self.comparison.anticipate(runs, self.graph)
        return [
            self.comparison.layers(self.compiled.steps, reported, run)
            or self.comparison.outputs(given, run, self.names)
            for reported, given, run in zip(reports, outputs, runs, strict=True)
        ]

    def _output_failures(self, tried: Pass) -> Iterator[Failure]:
        sent = self._runs(tried, "Comparing outputs")
        for numbers, inputs, clear in self._batches(tried, _OUTPUTS_BATCH):
            runs = reference.run_reference(self.compiled.model, inputs, reset=clear)
            self.comparison.anticipate(runs)
            for number, expected in zip(numbers, runs, strict=True):
                run = self.model.run(*next(sent))
                self.results.append(run.outputs)
                if run.cycles and run.longest_push:
                    self.hops.append((run.cycles, run.longest_push))
                if mismatch := self.comparison.outputs(self.results[-1], expected, self.names):
                    yield Failure(number, tried.source, mismatch)

    def _batches(self, tried: Pass, most: int) -> Iterator[tuple[range, _Inputs, bool | Collection[int]]]:
        """The runs for one call of the interpreter, their inputs, and when it must clear its state."""
        count, stateful = len(tried.inputs), self.compiled.stateful
        size = max(1, count) if stateful else most  # State lasts only within one call.
        clear = self.compiled.clears_state or (tried.resets if stateful else False)
        for first in range(0, count, size):
            yield range(first, min(count, first + size)), tried.inputs[first : first + size], clear

    def _runs(self, tried: Pass, activity: str) -> Iterator[Sequence[np.ndarray]]:
        """Each run's inputs, with the board's state ready for it."""
        for number in track(range(len(tried.inputs)), activity):
            if number in tried.resets:
                self.model.reset()
            yield tried.inputs[number]


def _reports(records: Sequence[Record]) -> list[Report]:
    return [(record.step, record.offset, record.data) for record in records]
