"""A board and its models, from Python. See docs/hardware-in-the-loop.md."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnbake.apps import build_firmware
from nnbake.boards import Board, Hardware, load_board
from nnbake.common.errors import BadInput, CheckFailed
from nnbake.common.targets import Size
from nnbake.compiler import Options
from nnbake.data.values import to_real, to_stored
from nnbake.device.failures import Refused, Restarted, StaleFirmware, StateLost
from nnbake.device.feeding import Feeder
from nnbake.device.link import MAX_WORK_SECONDS, Link
from nnbake.device.origin import compile_again, origin_of
from nnbake.device.paced_link import PacedLink
from nnbake.device.ports import NO_RUNNER, VIRTUAL, Connection, open_own_firmware, open_port, open_serial
from nnbake.device.runner import Record, Runner
from nnbake.device.stand_in import board_to_run_on
from nnbake.importers import load_model
from nnbake.ir import Tensor
from nnbake.ir.stream import row_axis
from nnbake.runner import Description, file_digest, read_descriptions

MAX_RESTARTS = 2  # in one call
# With no heartbeat, a run is given the time that it would take at this rate: that of a small core with no FPU.
SLOWEST_ESTIMATED_CYCLES_A_SECOND = 200_000

_Result = TypeVar("_Result")
_Executed = tuple[list[_Result], list[np.ndarray]]  # what came of each call on the board, and then the outputs


@dataclass(frozen=True)
class Run:
    outputs: list[np.ndarray]  # as the model stores them
    real_outputs: list[np.ndarray]
    cycles: int | None  # see Device.counts; None in a firmware with no timer
    milliseconds: float | None  # None there too, and where the board counts instructions
    stack: int | None  # peak bytes; None in a firmware that does not measure them
    longest_push: int | None = None  # with a hop: `cycles` are those of all its pushes, and these of the slowest


@dataclass(frozen=True)
class Trace:
    """A run that stopped after each kernel call to report on it."""

    outputs: list[np.ndarray]
    records: list[Record]


@contextmanager
def deploy(
    models: Path | str | Sequence[Path | str],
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
    baud: int | None = None,
) -> Iterator[Device]:
    """Build the runner around the models, and boot it on a virtual board or flash it to a real one.

    With a real port and no board, nothing is flashed, and the user's own firmware must hold the models already.
    """
    paths = [models] if isinstance(models, Path | str) else models
    chosen = board_to_run_on(board, core, port, baud)
    if chosen is None:
        asked = Options.asked(optimize, state, ram, flash, channels_last, hop)
        with connect(None, port, baud=baud) as device:
            for path in paths:
                held = device.model(path)
                if core or asked != Options():
                    origin = origin_of(held.description)
                    compile_again(load_model(path, origin.options.channels_last), origin, core, asked)
            yield device
        return
    image = build_firmware(
        chosen, paths, optimize=optimize, state=state, ram=ram, flash=flash, channels_last=channels_last, hop=hop
    )
    with open_port(image, port) as connection:
        yield Device(connection)


@contextmanager
def connect(
    board: Board | Path | str | None = None, port: str = "auto", *, baud: int | None = None
) -> Iterator[Device]:
    """Use whichever models a real board already holds. With no board, they are inside the user's own firmware."""
    if port == VIRTUAL:
        raise BadInput("a virtual board starts empty: use deploy() to put models on one")
    if not board:
        with open_own_firmware(port, baud) as connection:
            yield Device(connection)
        return
    with open_serial(load_board(board), port, baud) as line:
        link = Link(line)
        yield Device(Connection(link, link.hello()))


class Device:
    """A board that runs the runner firmware. Only one thread may use it at a time."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.identity = connection.identity
        self.counts = connection.counts
        self.runner = Runner(connection.link)
        self._in_session = True
        self._owner: int | None = None  # the model whose state is in the arena
        try:
            descriptions = read_descriptions(self.runner.describe())
        except Refused:
            raise StaleFirmware(NO_RUNNER) from None
        except ValueError:
            raise StaleFirmware("the board's runner is from another version of nnbake: flash it again") from None
        if isinstance(connection.link, PacedLink):
            slowest = max((about.origin.cycles for about in descriptions if about.origin), default=0)
            connection.link.patience += min(slowest / SLOWEST_ESTIMATED_CYCLES_A_SECOND, MAX_WORK_SECONDS)
        self.models = {
            about.name: (StreamedModel if about.stream else Model)(self, number, about)
            for number, about in enumerate(descriptions)
        }

    def model(self, path: Path | str) -> Model:
        """The model that was built from this very file."""
        digest = file_digest(Path(path))
        for model in self.models.values():
            if model.digest == digest:
                return model
        advice = "generate it with --runner, and flash that" if self.connection.platform else "flash it"
        raise StaleFirmware(f"the board holds {', '.join(self.models)}, but not {path} as it is now: {advice}")

    def milliseconds(self, cycles: int | None) -> float | None:
        rate = self.connection.counts_per_second
        return None if cycles is None or rate is None else 1000 * cycles / rate

    def is_owner(self, number: int) -> bool:
        """Whether the arena still holds what this model left in it."""
        return self._owner == number

    def with_arena(self, number: int, work: Callable[[], _Result], *, clear: bool | None = None) -> _Result:
        """Do `work` while a model owns the arena, starting over if the board restarts.

        `clear` says whether the model's state must be cleared first, must be intact (False), or either will do.
        """
        restarts = 0
        while True:
            try:
                self._resume()
                if clear or self._owner != number:
                    if clear is False:
                        raise StateLost(
                            "the model's state is gone: the board restarted, a request failed, or another model "
                            "took the arena. Call reset() and start the sequence again"
                        )
                    self.runner.reset(number)
                    self._owner = number
                return work()
            except BaseException as failure:  # Ctrl-C too: there is no knowing how far the board got
                self._in_session, self._owner = False, None
                restarts += 1
                if not isinstance(failure, Restarted) or restarts > MAX_RESTARTS:
                    raise

    def _resume(self) -> None:
        if not self._in_session:
            if self.connection.link.hello().build_id != self.identity.build_id:
                raise StaleFirmware("the board has been flashed with another build: connect again")
            self._in_session = True


class Model:
    """Inputs are arrays of the model's own type, or floats, which are real values and get quantized."""

    def __init__(self, device: Device, number: int, about: Description) -> None:
        self.description = about
        self.name, self.digest, self.classes = about.name, about.digest, about.classes
        self.inputs, self.outputs = about.inputs, about.outputs
        self.stateful, self.steps = about.stateful, about.steps
        self.stream = about.stream
        self._device, self._number = device, number
        self._has_history = False

    def reset(self) -> None:
        """Clear the recurrent state."""
        self._device.with_arena(self._number, lambda: None, clear=True)
        self._has_history = False

    def run(self, *inputs: ArrayLike) -> Run:
        return self._as_run(*self._execute(inputs, self._device.runner.run))

    def push(self, row: ArrayLike) -> Run | None:
        """Give a model that has a hop its next row. When that ends a window, return the hop's run."""
        raise BadInput(f"{self.name} takes whole inputs: give it a hop to push rows")

    def trace(self, *inputs: ArrayLike) -> Trace:
        """Run, and fetch what each kernel call wrote."""
        records, outputs = self._execute(inputs, lambda: self._device.runner.observe(with_data=True))
        return Trace(outputs, list(chain(*records)))

    def profile(self, *inputs: ArrayLike) -> list[tuple[str, int]]:
        """Run, on zeros if given nothing, and return each kernel's label and cycles."""
        if self._device.counts == "nothing":
            raise CheckFailed("the firmware cannot time its layers: its nnbake_port has no ticks")
        inputs = inputs or tuple(np.zeros(tensor.shape) for tensor in self.inputs)
        records, _ = self._execute(inputs, lambda: self._device.runner.observe(with_data=False))
        cycles = [0] * len(self.steps)
        for record in chain(*records):
            cycles[record.step] += record.cycles
        return list(zip(self.steps, cycles, strict=True))

    def _as_run(self, calls: list[tuple[int, int | None]], outputs: list[np.ndarray]) -> Run:
        """Each call comes as its cycles and its stack. A hop has one for each row."""
        real, is_timed = list(map(to_real, outputs, self.outputs)), self._device.counts != "nothing"
        total = sum(cycles for cycles, _ in calls) if is_timed else None
        longest = max(cycles for cycles, _ in calls) if is_timed and self.stream else None
        stack = max((stack for _, stack in calls if stack is not None), default=None)
        return Run(outputs, real, total, self._device.milliseconds(total), stack, longest)

    def _stored_inputs(self, inputs: Sequence[ArrayLike]) -> list[bytes]:
        if len(inputs) != len(self.inputs):
            names = ", ".join(tensor.name for tensor in self.inputs)
            raise BadInput(f"{self.name} takes {len(self.inputs)} input(s), not {len(inputs)}: {names}")
        return list(map(_stored, inputs, self.inputs))

    def _read_outputs(self) -> list[np.ndarray]:
        return [_array(self._device.runner.read(n, tensor.nbytes), tensor) for n, tensor in enumerate(self.outputs)]

    def _execute(self, inputs: Sequence[ArrayLike], run: Callable[[], _Result]) -> _Executed[_Result]:
        stored, runner = self._stored_inputs(inputs), self._device.runner

        def work() -> _Executed[_Result]:
            for index, data in enumerate(stored):
                runner.write(index, data)
            return [run()], self._read_outputs()

        done = self._device.with_arena(self._number, work, clear=False if self._has_history else None)
        self._has_history = self.stateful
        return done


class StreamedModel(Model):
    """It has a hop. `run`, `trace` and `profile` take a whole window, push what the board lacks of it, and tell of
    its last hop. A window that does not follow the one before starts a new stream."""

    def __init__(self, device: Device, number: int, about: Description) -> None:
        super().__init__(device, number, about)
        assert about.stream
        self._stream, self._feeder = about.stream, Feeder(device.runner, about.stream, len(about.outputs))
        self._pushes: deque[tuple[int, int | None]] = deque(maxlen=about.stream.hop)

    def reset(self) -> None:
        """Forget all rows, and clear the recurrent state."""
        super().reset()
        self._feeder.forget()
        self._pushes.clear()

    def push(self, row: ArrayLike) -> Run | None:
        source, device = self.inputs[0], self._device
        stored = _stored(np.atleast_1d(row), replace(source, shape=source.shape[row_axis(source) + 1 :] or (1,)))

        def work() -> Run | None:
            self._pushes.append(self._feeder.push(stored, device.runner.run))
            return self._as_run(list(self._pushes), self._read_outputs()) if self._feeder.is_ready else None

        return device.with_arena(self._number, work, clear=not self._feeder.pushed)

    def _execute(self, inputs: Sequence[ArrayLike], run: Callable[[], _Result]) -> _Executed[_Result]:
        (window,), feeder, device = self._stored_inputs(inputs), self._feeder, self._device
        following = feeder.rows_to_reach(window)
        if following is None and self.stateful:
            raise BadInput(
                f"{self.name} keeps state, so each input must be the one before moved on by the hop of "
                f"{self._stream.hop:,} rows. Reset it to start another stream"
            )
        afresh = not feeder.pushed or following is None or not (self.stateful or device.is_owner(self._number))
        rows = following if following and not afresh else feeder.rows_of(window)

        def work() -> _Executed[_Result]:
            if afresh:
                feeder.forget()
            for row in rows[: -self._stream.hop]:
                feeder.push(row, device.runner.run)
            return [feeder.push(row, run) for row in rows[-self._stream.hop :]], self._read_outputs()

        return device.with_arena(self._number, work, clear=afresh)


def _stored(values: ArrayLike, tensor: Tensor) -> bytes:
    array = np.asarray(values)
    if array.shape != (tensor.size,) and array.squeeze().shape != tuple(n for n in tensor.shape if n != 1):
        raise BadInput(f"the input has shape {array.shape}, and the model takes {tensor.shape}")
    if array.dtype == tensor.dtype:
        return array.tobytes()
    if array.dtype.kind != "f" and np.dtype(tensor.dtype).kind != "f":
        raise BadInput(f"the input is {array.dtype}: give {tensor.dtype} for quantized values, or floats for real ones")
    if np.isnan(array).any():
        raise BadInput("the input holds NaN")
    return to_stored(array, tensor).tobytes()


def _array(data: bytes, tensor: Tensor) -> np.ndarray:
    return np.frombuffer(data, tensor.dtype).reshape(tensor.shape).copy()
