"""Proving on a board that the generated code gives the interpreter's bytes, layer by layer."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from nnbake import reference
from nnbake.boards import UART_FRAME_BITS, Hardware
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.progress import waiting
from nnbake.common.targets import Size
from nnbake.compiler.result import Compiled, Options
from nnbake.data import scores
from nnbake.data.class_order import Labels
from nnbake.data.samples import Samples, read_for_model, save_run
from nnbake.data.values import to_real
from nnbake.device.check import Check, Failure, Pass
from nnbake.device.ports import VIRTUAL
from nnbake.device.session import Session, install, join
from nnbake.device.setting import Setting
from nnbake.device.stand_in import board_to_run_on
from nnbake.importers import load_model
from nnbake.ir.labels import stored_classes
from nnbake.ir.steps import Step
from nnbake.ir.stream import Stream
from nnbake.reference import Mismatch
from nnbake.reference.choice import Chosen, choose_inputs
from nnbake.reference.coverage import Coverage, Unexercised, unexercised_by
from nnbake.reference.samples import sliding_windows
from nnbake.tflite import Model

FEWEST_RUNS, MOST_RUNS = 5, 40  # five cover every pattern of input
BOARD_SECONDS = 1.5  # the default number of runs takes about this long
USUAL_CLOCK_HZ = 64_000_000  # assumed for that estimate if the firmware does not report its clock
DATA_RUNS_BY_LAYER = 2
WINDOWS_OF_A_STREAM = 3  # that start from each generated input, where windows overlap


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
    amplified: int = 0  # runs that were close only layer by layer, from the board's own values
    hop_cycles: int | None = None  # with a hop and a timer: the most that any hop took, and any one push
    longest_push: int | None = None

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
            "amplified": self.amplified,
            "reference": reference.NAME,
            "runs": self.runs,
            "samples": self.samples,
            "stateful": self.compiled.stateful,
            "hop": self.compiled.stream and self.compiled.stream.hop,
            "hop_cycles": self.hop_cycles,
            "longest_push": self.longest_push,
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
    board: Hardware | Path | str | None = None,
    port: str = VIRTUAL,
    *,
    core: str | None = None,
    ram: Size = None,
    flash: Size = None,
    optimize: str = "speed",
    state: str = "auto",
    channels_last: bool = False,
    hop: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    data: Path | str | None = None,
    values: str = "auto",
    labels: Labels = None,
    save: Path | str | None = None,
    program: bool = True,
    baud: int | None = None,
) -> Validation:
    """A mismatch is returned, not raised: see `Validation.passed` and `Validation.check`."""
    model, board = Path(model), board_to_run_on(board, core, port, baud)
    options = Options.asked(optimize, state, ram, flash, channels_last, hop)
    if save and any(source and Path(source).resolve() == Path(save).resolve() for source in (model, data)):
        raise BadInput(f"saving to {save} would overwrite an input")
    with ExitStack() as opened:
        # The data is read before a board is flashed, but after the user's own firmware has told its layout.
        if board is None:
            session = opened.enter_context(join(model, port, baud, core, options))
            graph = session.graph
        else:
            loaded = load_model(model, channels_last)
            graph = loaded.graph
        reference.start_reference()
        classes = stored_classes(graph.metadata)
        samples = read_for_model(Path(data), graph, values, labels) if data else None
        if samples and samples.labels is not None:
            scores.class_names(samples, graph.outputs[0].size, classes)
        given = list(zip(*samples.inputs, strict=True)) if samples else []
        if board:
            session = opened.enter_context(install(model, loaded, board, port, options, program))

        compiled = session.compiled
        state_rules = {"stateful": compiled.stateful, "clears_state": compiled.clears_state}
        with waiting("Choosing inputs"):
            chosen = choose_inputs(compiled.model, graph, runs or _affordable_runs(session), seed, **state_rules)
        if compiled.stream and compiled.stream.overlaps:
            chosen = _as_streams(chosen, compiled.stream)
        generated, own = Pass("generated", chosen.inputs, chosen.resets), Pass("data", given)
        check = Check(session.model, compiled, graph)
        failure = check.layers(generated) or check.layers(Pass("data", given[:DATA_RUNS_BY_LAYER]))
        failure = failure or check.outputs(generated) or check.outputs(own)

    if failure and board and program and any(len(step.layers) > 1 for step in _suspects(compiled, failure.mismatch)):
        repeated = _leading_to(failure, generated if failure.source == "generated" else own, compiled.stateful)
        failure = replace(failure, unfused=_without_fusion(model, loaded, board, port, options, repeated))
    result = Validation(
        setting=replace(session.setting, notes=(*session.setting.notes, *(samples.notes if samples else ()))),
        compiled=compiled,
        runs=len(chosen.inputs),
        samples=len(given),
        failure=failure,
        unexercised=chosen.unexercised,
        largest_error=check.comparison.largest_error,
        amplified=len(check.amplified),
        hop_cycles=max((cycles for cycles, _ in check.hops), default=None),
        longest_push=max((push for _, push in check.hops), default=None),
    )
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
    return _scored(result, samples, to_real(outputs[0], compiled.outputs[0]), classes)


def _scored(result: Validation, samples: Samples, first_output: np.ndarray, classes: tuple[str, ...]) -> Validation:
    if samples.targets is not None:
        return replace(result, errors=scores.Errors.of(samples.targets, first_output))
    if samples.labels is None:
        return result
    return replace(result, confusion=scores.score(samples, first_output, classes))


def _leading_to(failure: Failure, failed: Pass, stateful: bool) -> Pass:
    """Return the runs that reproduce a failure: its own and, if the model keeps state, those since the last reset."""
    first = max(reset for reset in failed.resets if reset <= failure.run) if stateful else failure.run
    return Pass("repeated", failed.inputs[first : failure.run + 1])


def _as_streams(chosen: Chosen, stream: Stream) -> Chosen:
    """Each input starts a stream, whose later windows slide on into the next input."""
    pairs = pairwise([*chosen.inputs, chosen.inputs[0]])
    windows = [window for pair in pairs for window in sliding_windows(stream, pair, WINDOWS_OF_A_STREAM)]
    return replace(chosen, inputs=windows, resets=set(range(0, len(windows), WINDOWS_OF_A_STREAM)))


def _affordable_runs(session: Session) -> int:
    """Count the inputs that fit in BOARD_SECONDS. Each is sent and run twice: for its layers, and for its outputs."""
    compiled, baud = session.compiled, session.device.connection.link.port.baudrate
    if compiled.stream:
        return FEWEST_RUNS  # Each row takes requests of its own.
    sent = 2 * sum(tensor.nbytes for tensor in compiled.inputs)
    fetched = sum(step.probe.elements.size for step in compiled.steps if step.probe)
    clock_hz = session.setting.clock_hz or USUAL_CLOCK_HZ
    seconds = 2 * compiled.cycles / clock_hz + UART_FRAME_BITS * (sent + fetched) / baud
    return int(np.clip(BOARD_SECONDS / seconds, FEWEST_RUNS, MOST_RUNS))


def _suspects(compiled: Compiled, mismatch: Mismatch) -> list[Step]:
    """The step that gave wrong values, and those before it that report none."""
    before = compiled.steps[: mismatch.step]
    blamed = [] if mismatch.step is None else [compiled.steps[mismatch.step]]
    return [*blamed, *(step for step in before if step.probe is None)]


def _without_fusion(model: Path, loaded: Model, board: Hardware, port: str, options: Options, tried: Pass) -> str:
    with ExitStack() as opened:
        try:
            unfused = replace(options, fuse=False, ram=None, flash=None)
            session = opened.enter_context(install(model, loaded, board, port, unfused))
        except CheckFailed as error:
            return f"its layers could not be tried one by one: {error}"
        failure = Check(session.model, session.compiled, loaded.graph).layers(tried)
    if failure:
        return f"with fusion off, the first wrong layer is {failure.mismatch}"
    return "with fusion off every layer is right, so the fault is in the fused kernel itself"
