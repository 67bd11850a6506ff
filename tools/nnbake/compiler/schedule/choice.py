"""Picking the plan that serves the user's aim, within the board's limits."""

import math
from functools import cache
from typing import NamedTuple

from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.storage import Storage
from nnbake.compiler.schedule.groups import row_total
from nnbake.compiler.schedule.search import Plan, plans
from nnbake.errors import CheckFailed


class Aim(NamedTuple):
    """A plan's badness is cycles * (ram + ram_base)^ram_power * flash^flash_power."""

    ram_power: float
    ram_base: int  # makes light of the first few kilobytes
    ram_enough: float  # less than this share of an interpreter's RAM counts as that share
    ram_most: float  # times an interpreter's RAM
    flash_power: float
    slowest: float  # times the fastest plan


_AIMS = {
    "speed": Aim(ram_power=0.28, ram_base=16384, ram_enough=0.5, ram_most=1, flash_power=0.15, slowest=2),
    "ram": Aim(ram_power=12, ram_base=0, ram_enough=0, ram_most=1, flash_power=0.15, slowest=1.75),
    "flash": Aim(ram_power=0.28, ram_base=16384, ram_enough=0, ram_most=math.inf, flash_power=8, slowest=4),
}
_SHARED_FLASH = 500  # the entry points and helpers


class Room(NamedTuple):
    board: str
    ram: float  # infinite where there is no limit
    flash: float


class Chooser:
    def __init__(self, storage: Storage, liveness: Liveness, optimize: str) -> None:
        for kernel in storage.kernels:
            kernel.variants = cache(kernel.variants)
        offers = [(k, min(k.variants(row_total(k)), key=lambda variant: variant.cycles)) for k in storage.kernels]
        flash = sum(variant.flash / kernel.sharers for kernel, variant in offers) + _SHARED_FLASH
        byte_cycles = sum(variant.cycles for _, variant in offers) / flash
        self._search = cache(lambda flash_power: plans(storage, liveness, flash_power * byte_cycles))
        self.optimize, aim = optimize, _AIMS[optimize]

        # A low estimate of an interpreter's RAM: whole tensors, and its own records.
        interpreter = liveness.plain_peak + 1024 + sum(kernel.interpreter_bytes for kernel in storage.kernels)
        found = self._search(aim.flash_power)
        allowed = [plan for plan in found if plan.ram <= plan.state + aim.ram_most * interpreter] or found[:1]
        fastest = min(plan.cycles for plan in allowed)

        def badness(plan: Plan) -> float:
            ram = max(plan.ram, aim.ram_enough * interpreter) + aim.ram_base
            return plan.cycles * ram**aim.ram_power * plan.flash**aim.flash_power

        self.wanted = min((plan for plan in allowed if plan.cycles <= aim.slowest * fastest), key=badness)

    def choose(self, room: Room, extra_flash: int) -> tuple[Plan, list[str]]:
        """The plan, and a note if it is not the one wanted. `extra_flash` is what plans' own figures leave out."""

        def fits(plan: Plan) -> bool:
            return plan.ram <= room.ram and plan.flash + extra_flash <= room.flash

        wanted, found = self.wanted, []
        if fits(wanted):
            return wanted, []
        for flash_power in (_AIMS[self.optimize].flash_power, 0.3, 1.0, 3.0, 10.0, 1000.0):
            found += self._search(flash_power)
            if fitting := [plan for plan in found if fits(plan)]:
                plan = min(fitting, key=lambda plan: plan.cycles)
                return plan, [
                    f"the plan for {self.optimize} needs {wanted.ram:,} bytes of RAM and "
                    f"{wanted.flash + extra_flash:,} of flash, more than {room.board} has free; "
                    f"this is the fastest that fits, at {plan.cycles / wanted.cycles:.2f} times the cycles"
                ]
        raise CheckFailed(_too_large(found, room, extra_flash))


def _too_large(found: list[Plan], room: Room, extra_flash: int) -> str:
    board, ram, flash = room
    in_ram = [plan for plan in found if plan.ram <= ram]
    causes = []
    if not in_ram:
        smallest = min(found, key=lambda plan: plan.ram)
        peak = max(smallest.groups, key=lambda group: group.ram)
        layers = ", ".join(f"{m.kernel.layers[0]} ({m.kernel.label})" for m in peak.members if m.kernel.layers)
        causes.append(
            f"it needs {smallest.ram:,} bytes of RAM and {ram:,} are available; the peak is at layer {layers or 0}"
        )
    needed = min(plan.flash for plan in in_ram or found) + extra_flash
    if needed > flash:
        members = [member for group in found[-1].groups for member in group.members if member.kernel.layers]
        largest = max(members, key=lambda member: member.variant.flash).kernel
        causes.append(
            f"it needs {needed:,} bytes of flash and {flash:,} are available; "
            f"the largest share is layer {largest.layers[0]} ({largest.label})"
        )
    return "\n  ".join([f"the model does not fit {board}:", *causes])
