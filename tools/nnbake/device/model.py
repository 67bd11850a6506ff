"""A model on a board: running it, tracing it and timing its layers."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnbake.common.errors import BadInput, CheckFailed
from nnbake.data.values import to_real, to_stored
from nnbake.device.arena import Arena
from nnbake.device.feeding import Feeder
from nnbake.device.runner import Record
from nnbake.ir import Tensor
from nnbake.ir.stream import row_axis
from nnbake.runner import Description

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
    earlier: list[list[Record]] = field(default_factory=list)  # of the hops before the last, if they were asked for


class Model:
    """Inputs are arrays of the model's own type, or floats, which are real values and get quantized."""

    def __init__(self, arena: Arena, number: int, about: Description) -> None:
        self.description = about
        self.name, self.digest, self.classes = about.name, about.digest, about.classes
        self.inputs, self.outputs = about.inputs, about.outputs
        self.stateful, self.steps = about.stateful, about.steps
        self.stream = about.stream
        self._arena, self._number = arena, number
        self._connection, self._runner = arena.connection, arena.runner
        self._has_history = False

    def reset(self) -> None:
        """Clear the recurrent state."""
        self._arena.use(self._number, lambda: None, clear=True)
        self._has_history = False

    def run(self, *inputs: ArrayLike) -> Run:
        return self._as_run(*self._execute(inputs, self._runner.run))

    def push(self, row: ArrayLike) -> Run | None:
        """Give a model that has a hop its next row. When that ends a window, return the hop's run."""
        raise BadInput(f"{self.name} takes whole inputs: give it a hop to push rows")

    def trace(self, *inputs: ArrayLike, every_hop: bool = False) -> Trace:
        """Run, and fetch what each kernel call wrote. `every_hop` includes the hops that fill a stream's window."""
        records, outputs = self._execute(inputs, partial(self._runner.observe, with_data=True))
        return Trace(outputs, list(chain(*records)))

    def profile(self, *inputs: ArrayLike) -> list[tuple[str, int]]:
        """Run, on zeros if given nothing, and return each kernel's label and cycles."""
        if self._connection.counts == "nothing":
            raise CheckFailed("the firmware cannot time its layers: its nnbake_port has no ticks")
        inputs = inputs or tuple(np.zeros(tensor.shape) for tensor in self.inputs)
        records, _ = self._execute(inputs, partial(self._runner.observe, with_data=False))
        cycles = [0] * len(self.steps)
        for record in chain(*records):
            cycles[record.step] += record.cycles
        return list(zip(self.steps, cycles, strict=True))

    def _as_run(self, calls: list[tuple[int, int | None]], outputs: list[np.ndarray]) -> Run:
        """`calls` has the cycles and the stack of each call: one for a whole input, or one for each row of a hop."""
        real, is_timed = list(map(to_real, outputs, self.outputs)), self._connection.counts != "nothing"
        total = sum(cycles for cycles, _ in calls) if is_timed else None
        longest = max(cycles for cycles, _ in calls) if is_timed and self.stream else None
        stack = max((stack for _, stack in calls if stack is not None), default=None)
        return Run(outputs, real, total, self._connection.milliseconds(total), stack, longest)

    def _stored_inputs(self, inputs: Sequence[ArrayLike]) -> list[bytes]:
        if len(inputs) != len(self.inputs):
            names = ", ".join(tensor.name for tensor in self.inputs)
            raise BadInput(f"{self.name} takes {len(self.inputs)} input(s), not {len(inputs)}: {names}")
        return list(map(_stored, inputs, self.inputs))

    def _read_outputs(self) -> list[np.ndarray]:
        return [_array(self._runner.read(n, tensor.nbytes), tensor) for n, tensor in enumerate(self.outputs)]

    def _execute(self, inputs: Sequence[ArrayLike], run: Callable[[], _Result]) -> _Executed[_Result]:
        stored, runner = self._stored_inputs(inputs), self._runner

        def work() -> _Executed[_Result]:
            for index, data in enumerate(stored):
                runner.write(index, data)
            return [run()], self._read_outputs()

        done = self._arena.use(self._number, work, clear=False if self._has_history else None)
        self._has_history = self.stateful
        return done


class StreamedModel(Model):
    """A model that was generated with a hop.

    `run`, `trace` and `profile` take a whole window, push the rows that the board lacks, and report on the last hop.
    A window that does not follow the one before starts a new stream.
    """

    def __init__(self, arena: Arena, number: int, about: Description) -> None:
        super().__init__(arena, number, about)
        assert about.stream
        self._stream, self._feeder = about.stream, Feeder(self._runner, about.stream, len(about.outputs))
        self._pushes: deque[tuple[int, int | None]] = deque(maxlen=about.stream.hop)

    def reset(self) -> None:
        """Forget all rows, and clear the recurrent state."""
        super().reset()
        self._feeder.forget()
        self._pushes.clear()

    def push(self, row: ArrayLike) -> Run | None:
        source = self.inputs[0]
        stored = _stored(np.atleast_1d(row), replace(source, shape=source.shape[row_axis(source) + 1 :] or (1,)))

        def work() -> Run | None:
            self._pushes.append(self._feeder.push(stored, self._runner.run))
            return self._as_run(list(self._pushes), self._read_outputs()) if self._feeder.is_ready else None

        return self._arena.use(self._number, work, clear=not self._feeder.pushed)

    def trace(self, *inputs: ArrayLike, every_hop: bool = False) -> Trace:
        if not every_hop:
            return super().trace(*inputs)
        pushes, outputs = self._execute(inputs, partial(self._runner.observe, with_data=True), every_hop)
        hop = self._stream.hop
        ends = reversed(range(len(pushes), 0, -hop))  # The first hop may be cut short, so they count from the last.
        *earlier, last = (list(chain(*pushes[max(end - hop, 0) : end])) for end in ends)
        return Trace(outputs, last, earlier)

    def _execute(
        self, inputs: Sequence[ArrayLike], run: Callable[[], _Result], every_hop: bool = False
    ) -> _Executed[_Result]:
        (window,), feeder = self._stored_inputs(inputs), self._feeder
        following = feeder.rows_to_reach(window)
        if following is None and self.stateful:
            raise BadInput(
                f"{self.name} keeps state, so each input must be the one before moved on by the hop of "
                f"{self._stream.hop:,} rows. Reset it to start another stream"
            )
        # If another model has taken the arena, a stateless stream starts again. A stateful one raises StateLost.
        is_lost = not self.stateful and not self._arena.is_owner(self._number)
        afresh = not feeder.pushed or following is None or is_lost
        rows = following if following and not afresh else feeder.rows_of(window)
        reported = len(rows) if every_hop else self._stream.hop

        def work() -> _Executed[_Result]:
            if afresh:
                feeder.forget()
            for row in rows[:-reported]:
                feeder.push(row, self._runner.run)
            return [feeder.push(row, run) for row in rows[-reported:]], self._read_outputs()

        return self._arena.use(self._number, work, clear=afresh)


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
