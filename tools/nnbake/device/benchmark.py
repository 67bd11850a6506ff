"""What one inference costs on a board: cycles, time, memory and, as an estimate, energy."""

import statistics
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from nnbake.apps.activity.front_end import Cost, FrontEnd, cost
from nnbake.boards import Hardware, Power
from nnbake.build import Image
from nnbake.common.progress import track, waiting
from nnbake.common.targets import TIME_UNITS, Size
from nnbake.compiler.result import Compiled, Options
from nnbake.device.ports import VIRTUAL
from nnbake.device.session import install, join
from nnbake.device.setting import Setting
from nnbake.device.stand_in import board_to_run_on
from nnbake.importers import load_model
from nnbake.reference import sample_inputs
from nnbake.reference.samples import sliding_windows

TIMER_WRAP = 1 << 32


@dataclass(frozen=True)
class Bench:
    """`setting.counts` says what the cycles are. In a firmware with no timer, both lists of them are empty."""

    setting: Setting
    compiled: Compiled
    image: Image | None  # None in the user's own firmware
    run_cycles: list[int]  # of NAME_run, on different inputs
    step_cycles: list[int]  # from one run that stops after each kernel call, so they add up to a little more
    milliseconds: float | None
    peak_stack: int | None  # None unless the firmware measures it
    front_end: Cost | None  # of the signal processing that the model carries; estimated, and not in the rest
    longest_push: int | None = None  # with a hop, whose pushes together are then a run

    @property
    def cycles(self) -> int | None:
        return statistics.median_high(self.run_cycles) if self.run_cycles else None

    @property
    def cycles_per_mac(self) -> float | None:
        if self.cycles is None or not self.compiled.macs or self.setting.counts in TIME_UNITS:
            return None
        return self.cycles / self.compiled.macs

    @property
    def stack(self) -> int:
        """The measured peak, or else the bound that the compiler gives."""
        return self.compiled.stack_size if self.peak_stack is None else self.peak_stack

    @property
    def ram(self) -> int:
        return self.compiled.arena_size + self.stack

    @property
    def flash(self) -> int:
        """The size of the model's object file. In the user's own firmware it is the compiler's estimate."""
        return self.image.model_flash[self.compiled.name] if self.image else self.compiled.flash

    @property
    def power(self) -> Power | None:
        return self.image.hardware.power if self.image else None

    @property
    def microjoules(self) -> float | None:
        """The board file's typical charge for each cycle, times the cycles and the supply voltage."""
        if self.power is None or self.cycles is None or self.milliseconds is None:
            return None
        return self.power.ua_per_mhz * self.power.volts * self.cycles / 1e6

    def as_dict(self) -> dict[str, Any]:
        compiled, image, power = self.compiled, self.image, self.power
        kernels = [
            {
                "label": step.label,
                "layers": step.layers,
                "group": step.group,
                "shape": step.shape,
                "macs": step.macs,
                "cycles": cycles,
            }
            for step, cycles in zip_longest(compiled.steps, self.step_cycles)
        ]
        estimate = {"microjoules": self.microjoules, "basis": power.source} if power and self.microjoules else None
        return {
            "format": 1,
            **asdict(self.setting),
            "cycles": self.cycles,
            "cycles_of_each_run": self.run_cycles,
            "hop": compiled.stream and compiled.stream.hop,
            "longest_push": self.longest_push,
            "milliseconds": self.milliseconds,
            "macs": compiled.macs,
            "cycles_per_mac": self.cycles_per_mac,
            "arena": compiled.arena_size,
            "arena_block": image and image.layout.arena.name,
            "stack": self.stack,
            "stack_measured": self.peak_stack is not None,
            "ram": self.ram,
            "flash": self.flash,
            "flash_measured": image is not None,
            "image": image and {"ram": image.ram, "flash": image.flash},
            "energy_estimate": estimate,
            "front_end_estimate": self.front_end and asdict(self.front_end),
            "kernels": kernels,
        }


def bench(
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
    runs: int = 3,
    program: bool = True,
    baud: int | None = None,
) -> Bench:
    model, board = Path(model), board_to_run_on(board, core, port, baud)
    options = Options.asked(optimize, state, ram, flash, channels_last, hop)
    if board:
        opened = install(model, load_model(model, channels_last), board, port, options, program)
    else:
        opened = join(model, port, baud, core, options)
    with opened as session:
        inputs, step_cycles = sample_inputs(session.graph, runs), []
        if stream := session.compiled.stream:
            inputs = sliding_windows(stream, inputs, runs + 1)  # The last is for the layers' own times.
        timed = [session.model.run(*values) for values in track(inputs[:runs], "Timing")]
        if run_cycles := [run.cycles for run in timed if run.cycles is not None]:
            with waiting("Timing each layer"):
                step_cycles = [cycles for _, cycles in session.model.profile(*inputs[-1 if stream else 0])]
    run_cycles = [_with_wraps(cycles, sum(step_cycles)) for cycles in run_cycles]
    front_end = FrontEnd.of_model(session.graph.metadata)
    return Bench(
        setting=session.setting,
        compiled=session.compiled,
        image=session.image,
        run_cycles=run_cycles,
        step_cycles=step_cycles,
        milliseconds=session.device.connection.milliseconds(statistics.median_high(run_cycles) if run_cycles else None),
        peak_stack=max((run.stack for run in timed if run.stack is not None), default=None),
        front_end=cost(front_end) if front_end else None,
        longest_push=max((run.longest_push for run in timed if run.longest_push is not None), default=None),
    )


def _with_wraps(cycles: int, sum_of_steps: int) -> int:
    """Add back the wraps of a 32-bit timer in a long run. No kernel call is that long, so their sum tells how many."""
    return cycles + TIMER_WRAP * max(0, round((sum_of_steps - cycles) / TIMER_WRAP))
