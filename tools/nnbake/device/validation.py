"""Proving on a board that the generated code gives the interpreter's bytes, layer by layer."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from nnbake import reference
from nnbake.apps import runner
from nnbake.boards import UART_FRAME_BITS, Board
from nnbake.build import Image, build_image
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.progress import track, waiting
from nnbake.common.targets import Size, parse_size
from nnbake.compiler.result import Compiled, Options
from nnbake.data import scores
from nnbake.data.class_order import Labels
from nnbake.data.samples import Samples, read_for_model, save_run
from nnbake.data.values import to_real
from nnbake.device.api import Device, Model
from nnbake.device.ports import VIRTUAL, open_port
from nnbake.device.setting import Setting
from nnbake.device.stand_in import board_to_run_on
from nnbake.importers import load_model
from nnbake.ir.labels import stored_classes
from nnbake.ir.steps import Step
from nnbake.reference import Mismatch
from nnbake.reference.choice import choose_inputs
from nnbake.reference.coverage import Coverage, Unexercised, unexercised_by

FEWEST_RUNS, MOST_RUNS = 5, 40  # five cover every pattern of input
BOARD_SECONDS = 1.5  # the default number of runs takes about this long
DATA_RUNS_BY_LAYER = 2
REFERENCE_BATCH = 256

_Inputs = Sequence[Sequence[np.ndarray]]  # for each run, one array for each input


@dataclass(frozen=True)
class _Pass:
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


@dataclass(frozen=True)
class Validation:
    setting: Setting
    compiled: Compiled
    runs: int  # on generated inputs
    samples: int  # of the user's data
    failure: Failure | None
    unexercised: list[Unexercised]  # the layers that neither the generated inputs nor the data exercised
    unexercised_by_data: list[Unexercised] | None = None  # None without data, and after a mismatch
    confusion: scores.Confusion | None = None  # given labels
    errors: scores.Errors | None = None  # given a regression's targets
    largest_error: float = 0.0  # of a model that computes in float, as a share of the tensor's largest magnitude

    @property
    def passed(self) -> bool:
        return self.failure is None

    @property
    def exact(self) -> bool:
        """A model that computes in float is only held to be close, so it is never exact."""
        return self.passed and self.compiled.exact

    @property
    def compared_steps(self) -> int:
        return sum(step.probe is not None for step in self.compiled.steps)

    def check(self) -> None:
        if self.failure:
            raise CheckFailed(str(self.failure))

    def as_dict(self) -> dict[str, Any]:
        return {
            "format": 1,
            **asdict(self.setting),
            "passed": self.passed,
            "exact": self.exact,
            "largest_error": self.largest_error,
            "reference": reference.NAME,
            "runs": self.runs,
            "samples": self.samples,
            "stateful": self.compiled.stateful,
            "kernels": len(self.compiled.steps),
            "kernels_compared": self.compared_steps,
            "unexercised": list(map(asdict, self.unexercised)),
            "unexercised_by_data": self.unexercised_by_data and list(map(asdict, self.unexercised_by_data)),
            "failure": self.failure and asdict(self.failure) | {"message": str(self.failure)},
            "scores": self.confusion and self.confusion.as_dict(),
            "errors": self.errors and self.errors.as_dict(),
        }


def validate(
    model: Path | str,
    board: Board | Path | str | None = None,
    port: str = VIRTUAL,
    *,
    core: str | None = None,
    ram: Size = None,
    flash: Size = None,
    optimize: str = "speed",
    state: str = "auto",
    channels_last: bool = False,
    runs: int | None = None,
    seed: int = 0,
    data: Path | str | None = None,
    values: str = "auto",
    labels: Labels = None,
    save: Path | str | None = None,
    program: bool = True,
) -> Validation:
    """A mismatch is returned, not raised: see `Validation.passed` and `Validation.check`."""
    model, board = Path(model), board_to_run_on(board, core, port)
    options = Options(
        optimize=optimize, state=state, ram=parse_size(ram), flash=parse_size(flash), channels_last=channels_last
    )
    if save and any(source and Path(source).resolve() == Path(save).resolve() for source in (model, data)):
        raise BadInput(f"saving to {save} would overwrite an input")
    graph = load_model(model, channels_last).graph
    reference.start_reference()
    classes = stored_classes(graph.metadata)
    samples = read_for_model(Path(data), graph, values, labels) if data else None
    if samples and samples.labels is not None:
        scores.class_names(samples, graph.outputs[0].size, classes)
    given = list(zip(*samples.inputs, strict=True)) if samples else []

    image = _build(model, board, options)
    compiled = image.app.models[0]
    state_rules = {"stateful": compiled.stateful, "clears_state": compiled.clears_state}
    with waiting("Choosing inputs"):
        chosen = choose_inputs(compiled.model, graph, runs or _affordable_runs(compiled, board), seed, **state_rules)
    generated, own = _Pass("generated", chosen.inputs, chosen.resets), _Pass("data", given)
    with open_port(image, port, program) as connection:
        setting = Setting.of(model, image, connection)
        check = _Check(Device(connection), compiled)
        failure = check.layers(generated) or check.layers(_Pass("data", given[:DATA_RUNS_BY_LAYER]))
        failure = failure or check.outputs(generated) or check.outputs(own)

    if failure and program and any(len(step.layers) > 1 for step in _suspects(compiled, failure.mismatch)):
        failed = generated if failure.source == "generated" else own
        first = max(reset for reset in failed.resets if reset <= failure.run) if compiled.stateful else failure.run
        repeated = _Pass("repeated", failed.inputs[first : failure.run + 1])
        failure = replace(failure, unfused=_without_fusion(model, board, port, options, repeated))
    result = Validation(setting, compiled, len(chosen.inputs), len(given), failure, chosen.unexercised)
    result = replace(result, largest_error=check.comparison.largest_error)
    if failure:
        return result

    if given:
        by_data = unexercised_by(compiled.model, Coverage(graph), given, **state_rules)
        by_both = unexercised_by(compiled.model, chosen.coverage, given, **state_rules)
        result = replace(result, unexercised=by_both, unexercised_by_data=by_data)
    outputs = [np.stack(output) for output in zip(*check.results, strict=True)]
    samples = samples or Samples([np.stack(tensor) for tensor in zip(*chosen.inputs, strict=True)])
    if save:
        save_run(Path(save), samples.inputs, outputs, samples.labels)
    first_output = to_real(outputs[0], compiled.outputs[0])
    if samples.targets is not None:
        return replace(result, errors=scores.Errors.of(samples.targets, first_output))
    if samples.labels is None:
        return result
    return replace(result, confusion=scores.score(samples, first_output, classes))


class _Check:
    """Each pass starts from cleared state, and lets it build up between its resets."""

    def __init__(self, device: Device, compiled: Compiled) -> None:
        self.model: Model = next(iter(device.models.values()))
        self.compiled = compiled
        self.names = [tensor.name for tensor in compiled.outputs]
        self.comparison = reference.Comparison(compiled.exact)
        self.results: list[list[np.ndarray]] = []  # the board's outputs in the last pass of `outputs`

    def layers(self, tried: _Pass, shipped: _Inputs = ()) -> Failure | None:
        """Any `shipped` outputs, from NAME_run on the same inputs, are compared in place of the observed ones."""
        steps, tensors = self.compiled.steps, reference.probed_tensors(self.compiled.steps)
        sent = self._runs(tried, "Comparing layers")
        for numbers, inputs, clear in self._batches(tried, FEWEST_RUNS):
            traces = [self.model.trace(*next(sent)) for _ in numbers]
            reports = [[(each.step, each.offset, each.data) for each in trace.records] for trace in traces]
            runs = reference.run_from_reports(self.compiled.model, steps, inputs, reports, reset=clear, tensors=tensors)
            self.comparison.anticipate(runs)
            for number, trace, reported, expected in zip(numbers, traces, reports, runs, strict=True):
                outputs = shipped[number] if shipped else trace.outputs
                mismatch = self.comparison.layers(steps, reported, expected)
                if mismatch := mismatch or self.comparison.outputs(outputs, expected, self.names):
                    return Failure(number, tried.source, mismatch)
        return None

    def outputs(self, tried: _Pass) -> Failure | None:
        """Compare the outputs of NAME_run, the function that ships."""
        if tried.inputs:
            self.results = []
        failures = self._output_failures(tried)
        if not reference.rounds_floats(self.compiled.steps):
            return next(failures, None)
        # One float that rounded the other way explains any difference, so only the layers can tell.
        doubted = [failure.run for failure in failures]
        if doubted and self.compiled.stateful:
            return self.layers(tried, self.results)
        for number in doubted:
            if failure := self.layers(_Pass(tried.source, [tried.inputs[number]]), [self.results[number]]):
                return replace(failure, run=number)
        return None

    def _output_failures(self, tried: _Pass) -> Iterator[Failure]:
        sent = self._runs(tried, "Comparing outputs")
        for numbers, inputs, clear in self._batches(tried, REFERENCE_BATCH):
            runs = reference.run_reference(self.compiled.model, inputs, reset=clear)
            self.comparison.anticipate(runs)
            for number, expected in zip(numbers, runs, strict=True):
                self.results.append(self.model.run(*next(sent)).outputs)
                if mismatch := self.comparison.outputs(self.results[-1], expected, self.names):
                    yield Failure(number, tried.source, mismatch)

    def _batches(self, tried: _Pass, most: int) -> Iterator[tuple[range, _Inputs, bool | Collection[int]]]:
        """The runs for one call of the interpreter, their inputs, and when it must clear its state."""
        count, stateful = len(tried.inputs), self.compiled.stateful
        size = max(1, count) if stateful else most  # State lasts only within one call.
        clear = self.compiled.clears_state or (tried.resets if stateful else False)
        for first in range(0, count, size):
            yield range(first, min(count, first + size)), tried.inputs[first : first + size], clear

    def _runs(self, tried: _Pass, activity: str) -> Iterator[Sequence[np.ndarray]]:
        """Each run's inputs, with the board's state ready for it."""
        for number in track(range(len(tried.inputs)), activity):
            if number in tried.resets:
                self.model.reset()
            yield tried.inputs[number]


def _build(model: Path, board: Board, options: Options) -> Image:
    with waiting("Building"):
        return build_image(board, runner.plan(board, [model], options))


def _affordable_runs(compiled: Compiled, board: Board) -> int:
    """Count the inputs that fit in BOARD_SECONDS. Each is sent and run twice: for its layers, and for its outputs."""
    sent = 2 * sum(tensor.nbytes for tensor in compiled.inputs)
    fetched = sum(step.probe.elements.size for step in compiled.steps if step.probe)
    seconds = 2 * compiled.cycles / (board.clock_mhz * 1e6) + UART_FRAME_BITS * (sent + fetched) / board.uart.baud
    return int(np.clip(BOARD_SECONDS / seconds, FEWEST_RUNS, MOST_RUNS))


def _suspects(compiled: Compiled, mismatch: Mismatch) -> list[Step]:
    """The step that gave wrong values, and those before it that report none."""
    before = compiled.steps[: mismatch.step]
    blamed = [] if mismatch.step is None else [compiled.steps[mismatch.step]]
    return [*blamed, *(step for step in before if step.probe is None)]


def _without_fusion(model: Path, board: Board, port: str, options: Options, tried: _Pass) -> str:
    try:
        image = _build(model, board, replace(options, fuse=False, ram=None, flash=None))
    except CheckFailed as error:
        return f"its layers could not be tried one by one: {error}"
    with open_port(image, port) as connection:
        failure = _Check(Device(connection), image.app.models[0]).layers(tried)
    if failure:
        return f"with fusion off, the first wrong layer is {failure.mismatch}"
    return "with fusion off every layer is right, so the fault is in the fused kernel itself"
