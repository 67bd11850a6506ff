"""Running an upload on the board, a little at a time, so that the page can show progress and stop it."""

import secrets
import time
from collections.abc import Generator, Iterator, Sequence

import numpy as np
from werkzeug.datastructures import FileStorage

from nnbake import device
from nnbake.data.scores import predictions
from nnbake.data.values import real_range
from nnbake.gui.network import Network
from nnbake.gui.results import Detail, Result
from nnbake.gui.sources import Batch, Hints, Reader, truths
from nnbake.gui.uploads import unpacked
from nnbake.ir import Tensor
from nnbake.reference import Comparison, run_reference
from nnbake.reference import Run as ReferenceRun

_SECONDS_PER_STEP = 0.2
_COMPARED_AT_ONCE = 32


class Job:
    """The files are read in the first step, which must be taken while the request that brought them lasts."""

    def __init__(
        self, network: Network, board: str, counts: str, reader: Reader, files: Sequence[FileStorage], hints: Hints
    ) -> None:
        self.done = self.total = 0
        self._network, self._board, self._counts = network, board, counts
        self._comparison = Comparison(network.exact)
        self._samples = self._run(reader, files, hints)

    def step(self) -> bool:
        """Run samples for a moment, and return whether there are more."""
        until = time.monotonic() + _SECONDS_PER_STEP
        return any(time.monotonic() > until and self.done < self.total for _ in self._samples)

    def close(self) -> None:
        self._samples.close()

    def _run(self, reader: Reader, files: Sequence[FileStorage], hints: Hints) -> Generator[None]:
        network, results = self._network, self._network.results
        network.check_classifies()
        with unpacked(files) as folder, reader(folder, network, hints) as batch:
            labels = truths(batch, network, hints)
            self.total, results.recording = len(labels), batch.recording
            if network.model.stateful:  # an upload is one sequence
                network.model.reset()
            for number, (truth, expected) in enumerate(zip(labels, self._expected(batch), strict=True)):
                inputs = [array[number] for array in batch.samples.inputs]
                result = self._result(batch.names[number], truth, network.model.run(*inputs), expected)
                frame = batch.frames[number].read() if batch.frames else None
                results.add(Detail(secrets.token_hex(8), result, inputs[0].copy(), frame, batch.crop))
                if batch.recording:
                    batch.recording.answers.append(result)
                self.done += 1
                yield

    def _expected(self, batch: Batch) -> Iterator[ReferenceRun | None]:
        file, stateful = self._network.file, self._network.model.stateful
        step = self.total if stateful else _COMPARED_AT_ONCE  # each call of the interpreter starts from cleared state
        for first in range(0, self.total, step):
            inputs = list(map(list, zip(*(array[first : first + step] for array in batch.samples.inputs), strict=True)))
            runs = run_reference(file.data, inputs, reset=not stateful) if file else []
            self._comparison.anticipate(runs)
            yield from runs if file else [None] * len(inputs)

    def _result(self, name: str, truth: int, run: device.Run, expected: ReferenceRun | None) -> Result:
        scores = run.real_outputs[self._network.output].ravel()
        agrees = None if expected is None else self._comparison.outputs(run.outputs, expected) is None
        predicted = _predicted(scores, self._network.scores)
        return Result(name, truth, predicted, scores, self._board, run.cycles, self._counts, run.milliseconds, agrees)


def _predicted(scores: np.ndarray, tensor: Tensor) -> int:
    """One sample cannot show whether a lone score is a probability or a logit; the output's range does."""
    ends = real_range(tensor) if tensor.quantization and tensor.size == 1 else ()
    return int(predictions(np.vstack([scores, *ends]))[0])
