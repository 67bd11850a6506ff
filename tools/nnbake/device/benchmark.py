"""What one inference costs on a board: cycles, time, memory and, as an estimate, energy."""

import statistics
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nnbake.apps import build_firmware
from nnbake.apps.activity.front_end import Cost, FrontEnd, cost
from nnbake.boards import Board
from nnbake.build import Image
from nnbake.common.progress import track, waiting
from nnbake.common.targets import Size
from nnbake.compiler.result import Compiled
from nnbake.device.api import Device
from nnbake.device.ports import VIRTUAL, open_port
from nnbake.device.setting import Setting
from nnbake.device.stand_in import board_to_run_on
from nnbake.importers import load_model
from nnbake.reference import sample_inputs


@dataclass(frozen=True)
class Bench:
    """`setting.counts` says what the cycles are."""

    setting: Setting
    image: Image
    run_cycles: list[int]  # of NAME_run, on different inputs
    step_cycles: list[int]  # from one run that stops after each kernel call, so they add up to a little more
    milliseconds: float | None
    stack: int
    front_end: Cost | None  # of the signal processing that the model carries; estimated, and not in the rest

    @property
    def compiled(self) -> Compiled:
        return self.image.app.models[0]

    @property
    def cycles(self) -> int:
        return statistics.median_high(self.run_cycles)

    @property
    def ram(self) -> int:
        return self.compiled.arena_size + self.stack

    @property
    def flash(self) -> int:
        return self.image.model_flash[self.compiled.name]

    @property
    def microjoules(self) -> float | None:
        """The board file's typical charge for each cycle, times the cycles and the supply voltage."""
        power = self.image.board.power
        return power.ua_per_mhz * power.volts * self.cycles / 1e6 if power and self.milliseconds is not None else None

    def as_dict(self) -> dict[str, Any]:
        compiled, power = self.compiled, self.image.board.power
        kernels = [
            {
                "label": step.label,
                "layers": step.layers,
                "group": step.group,
                "shape": step.shape,
                "macs": step.macs,
                "cycles": cycles,
            }
            for step, cycles in zip(compiled.steps, self.step_cycles, strict=True)
        ]
        estimate = {"microjoules": self.microjoules, "basis": power.source} if power and self.microjoules else None
        return {
            "format": 1,
            **asdict(self.setting),
            "cycles": self.cycles,
            "cycles_of_each_run": self.run_cycles,
            "milliseconds": self.milliseconds,
            "macs": compiled.macs,
            "cycles_per_mac": self.cycles / compiled.macs if compiled.macs else None,
            "arena": compiled.arena_size,
            "arena_block": self.image.layout.arena.name,
            "stack": self.stack,
            "ram": self.ram,
            "flash": self.flash,
            "image": {"ram": self.image.ram, "flash": self.image.flash},
            "energy_estimate": estimate,
            "front_end_estimate": self.front_end and asdict(self.front_end),
            "kernels": kernels,
        }


def bench(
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
    runs: int = 3,
    program: bool = True,
) -> Bench:
    model, board = Path(model), board_to_run_on(board, core, port)
    image = build_firmware(
        board, [model], optimize=optimize, state=state, ram=ram, flash=flash, channels_last=channels_last
    )
    graph = load_model(model, channels_last).graph
    inputs, front_end = sample_inputs(graph, runs), FrontEnd.of_model(graph.metadata)
    with open_port(image, port, program) as connection:
        device = Device(connection)
        deployed = device.model(model)
        timed = [deployed.run(*values) for values in track(inputs, "Timing")]
        with waiting("Timing each layer"):
            step_cycles = [cycles for _, cycles in deployed.profile(*inputs[0])]
        setting = Setting.of(model, image, connection)
    run_cycles = [run.cycles for run in timed]
    milliseconds = device.milliseconds(statistics.median_high(run_cycles))
    stack = max(run.stack for run in timed)
    front_end_cost = cost(front_end) if front_end else None
    return Bench(setting, image, run_cycles, step_cycles, milliseconds, stack, front_end_cost)
