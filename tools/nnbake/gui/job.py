"""Running an upload on the board, a little at a time, so that the page can show progress and stop it."""

import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from werkzeug.datastructures import FileStorage

from nnbake import device
from nnbake.data.scores import predictions
from nnbake.data.values import real_range
from nnbake.gui.agreement import Agreement
from nnbake.gui.batch import Batch, Hints
from nnbake.gui.network import Network
from nnbake.gui.results import Result, Setup
from nnbake.gui.sources import Reader
from nnbake.gui.uploads import title, unpacked

_SECONDS_PER_STEP = 0.2


class Job:
    """The files are stored at once, while the request that brought them lasts, and read in the first step."""

    def __init__(self, network: Network, setup: Setup, reader: Reader, files: Sequence[FileStorage], hints: Hints):
        self.network, self._setup = network, setup
        self.done = self.total = 0
        self._stored = ExitStack()
        folder = self._stored.enter_context(unpacked(files))
        self.name, self._samples = title(folder), self._run(reader, folder, hints)

    def step(self) -> bool:
        """Run samples for a moment, and return whether there are more."""
        until = time.monotonic() + _SECONDS_PER_STEP
        for _ in self._samples:  # noqa: SIM110 (each turn runs a sample)
            if time.monotonic() > until and self.done < self.total:
                return True
        return False

    def close(self) -> None:
        self._samples.close()
        self._stored.close()

    def note_unfinished(self, reason: str) -> None:
        """Add a note to the results, so that they are not taken for those of the whole upload."""
        extent = f"stopped after {self.done:,} of {self.total:,} samples" if self.done else "was not run"
        self.network.results.note(f"{self.name} {extent}: {reason}")
        self.network.results.cut_short = True

    def _run(self, reader: Reader, folder: Path, hints: Hints) -> Generator[None]:
        network, results = self.network, self.network.results
        network.check_classifies()
        with reader(folder, network, hints) as batch:
            self.total, network.view.recording = len(batch.names), batch.recording
            for note in batch.notes:
                results.note(note)
            if network.model.stateful:  # an upload is one sequence
                network.model.reset()
            agreement = Agreement(network)
            for number, expected in enumerate(agreement.expected(batch.inputs)):
                inputs = [array[number] for array in batch.inputs]
                run = network.model.run(*inputs)
                result = self._result(batch, number, run, agreement.judge(inputs, run.outputs, expected))
                results.add(result, inputs[0], batch.frames[number].read() if batch.frames else b"")
                if batch.recording:
                    batch.recording.answers.append(result)
                self.done += 1
                yield

    def _result(self, batch: Batch, number: int, run: device.Run, agrees: bool | None) -> Result:
        scores = run.real_outputs[self.network.output].flatten()
        return Result(
            name=batch.names[number],
            truth=batch.truths[number],
            target=None if batch.targets is None else batch.targets[number].astype(float),
            predicted=_predicted(scores, self.network),
            scores=scores,
            setup=self._setup,
            cycles=run.cycles,
            milliseconds=run.milliseconds,
            agrees=agrees,
            crop=batch.crop,
        )


def _predicted(scores: np.ndarray, network: Network) -> int:
    """One sample cannot show whether a lone score is a probability or a logit, but the model can."""
    tensor = network.scores
    if tensor.size > 1:
        return int(scores.argmax())
    if tensor.quantization:
        return int(predictions(np.vstack([scores, *real_range(tensor)]))[0])
    return int(scores[0] >= 0 if network.ends_linearly else predictions(scores)[0])
