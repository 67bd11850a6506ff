"""Picking one plan: the one that serves the user's aim, or else the fastest within the limits."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from nnbake.common.errors import CheckFailed
from nnbake.compiler.memory.liveness import Liveness
from nnbake.compiler.memory.storage import Storage
from nnbake.compiler.schedule.groups import row_total
from nnbake.compiler.schedule.search import Plan, plans

# The price of flash is the share of the cycles that is worth spending to save the same share of the flash.
_USUAL_FLASH_PRICE = 0.15
_SMALL_FLASH_PRICE = 8.0
_RISING_FLASH_PRICES = (0.3, 1.0, 3.0, 10.0, 1000.0)  # tried in turn, until a plan fits
_SHARED_FLASH = 500  # the entry points and helpers

_NEARLY_FASTEST = 1.05
_MEMORY_PRICE = 0.25  # among the plans that are nearly the fastest
_FLASH_FOR_RAM = 4  # chips have about so many bytes of flash for each byte of RAM
_SLOWEST_FOR_RAM = 1.75  # times the fastest plan
_SLOWEST_FOR_FLASH = 4
_NEARLY_SMALLEST = 1.01
_FRAME_RAM = 1.5  # times the least: a frame is pushed to save RAM, which the fastest plans would spend on a later layer


class Room(NamedTuple):
    name: str  # for messages
    ram: float  # for the arena; infinite where there is no limit
    flash: float
    stack: int = 0  # what the limit on RAM counted besides the arena


class Chooser:
    """`usual_ram` is the largest arena that is taken without being asked for. `is_frame` lowers it."""

    def __init__(
        self, storage: Storage, liveness: Liveness, optimize: str, usual_ram: float, is_frame: bool = False
    ) -> None:
        for kernel in storage.kernels:
            kernel.variants = cache(kernel.variants)
        offers = [(k, min(k.variants(row_total(k)), key=lambda variant: variant.cycles)) for k in storage.kernels]
        flash = sum(variant.flash / kernel.problem.sharers for kernel, variant in offers) + _SHARED_FLASH
        cycles_per_byte = sum(variant.cycles for _, variant in offers) / flash
        self._search = cache(lambda price: plans(storage, liveness, price * cycles_per_byte))
        self._optimize, self._price = optimize, _SMALL_FLASH_PRICE if optimize == "flash" else _USUAL_FLASH_PRICE
        self.offered = self._search(self._price)
        if is_frame:
            usual_ram = min(usual_ram, _FRAME_RAM * self.offered[0].ram)
        self._usual = [plan for plan in self.offered if plan.ram <= usual_ram] or self.offered[:1]

    def wanted(self) -> Plan:
        """This is the plan for the aim, where nothing else limits it."""
        if self._optimize == "speed":
            return _nearly_fastest(self._usual)
        if self._optimize == "ram":
            return min(_nearly_smallest(self._usual, _ram, _SLOWEST_FOR_RAM), key=_cycles)
        return _nearly_fastest(_nearly_smallest(self.offered, _flash, _SLOWEST_FOR_FLASH))

    def choose(self, room: Room, excess: Callable[[Plan], int], use_all_ram: bool) -> tuple[Plan, list[str]]:
        """Return the plan, and a note if it is not the one wanted.

        A plan's flash is only known for sure once its code is written. `excess` does that, and says by how many bytes
        it is over the limit. What one plan's own figure missed is then expected of the others.
        """
        wanted, missed = self.wanted(), 0.0
        if wanted.ram <= room.ram and not use_all_ram:
            if excess(wanted) <= 0:
                return wanted, []
            missed = room.flash + excess(wanted) - wanted.flash
        while (plan := self._fastest_within(room.ram, room.flash - missed)) and excess(plan) > 0:
            missed = room.flash + excess(plan) - plan.flash
        plan = plan or self._least_flash(room, excess)
        note = (
            f"the plan for {self._optimize} needs {wanted.ram + room.stack:,} bytes of RAM and "
            f"{round(wanted.flash + missed):,} of flash, which does not fit {room.name}; "
            f"this is the fastest that fits, at {plan.cycles / wanted.cycles:.2f} times the cycles"
        )
        return plan, [] if use_all_ram else [note]

    def _fastest_within(self, ram: float, flash: float) -> Plan | None:
        for price in (self._price, *_RISING_FLASH_PRICES):
            if fitting := [plan for plan in self._search(price) if plan.ram <= ram and plan.flash <= flash]:
                return min(fitting, key=_cycles)
        return None

    def _least_flash(self, room: Room, excess: Callable[[Plan], int]) -> Plan:
        """This is the last resort. If it does not fit either, its own needs are what the user is told."""
        found = [plan for price in (self._price, *_RISING_FLASH_PRICES) for plan in self._search(price)]
        plan = min([plan for plan in found if plan.ram <= room.ram] or [min(found, key=_ram)], key=_flash)
        causes = []
        if plan.ram > room.ram:
            peak = max(plan.groups, key=lambda group: group.ram)
            layers = ", ".join(member.kernel.problem.description for member in peak.members)
            causes.append(
                f"it needs {plan.ram + room.stack:,} bytes of RAM{', stack included,' if room.stack else ''} and "
                f"{room.ram + room.stack:,} are available; the peak is at {layers}"
            )
            plan = min(found, key=_flash)
        if excess(plan) > 0:
            largest = max((m for group in plan.groups for m in group.members), key=lambda member: member.variant.flash)
            causes.append(
                f"it needs {room.flash + excess(plan):,} bytes of flash and {room.flash:,} are available; "
                f"the largest share is {largest.kernel.problem.description}"
            )
        if causes:
            raise CheckFailed("\n  ".join([f"the model does not fit {room.name}:", *causes]))
        return plan


def serving_aim(optimize: str, figures: list[tuple[int, int, int]]) -> int:
    """Return which of some plans, each given as its cycles, RAM and flash, serves the aim best."""
    column, slowest = {"speed": (0, 1), "ram": (1, _SLOWEST_FOR_RAM), "flash": (2, _SLOWEST_FOR_FLASH)}[optimize]
    fastest = min(cycles for cycles, _, _ in figures)
    tolerable = [number for number, plan in enumerate(figures) if plan[0] <= slowest * fastest]
    return min(tolerable, key=lambda number: figures[number][column])


def _nearly_fastest(found: list[Plan]) -> Plan:
    """Flash counts as memory too. Large weights need a large chip, on which a little RAM is not worth many cycles."""

    def cost(plan: Plan) -> float:
        return float(plan.cycles * (plan.ram + plan.flash / _FLASH_FOR_RAM) ** _MEMORY_PRICE)

    slowest = _NEARLY_FASTEST * min(map(_cycles, found))
    return min((plan for plan in found if plan.cycles <= slowest), key=cost)


def _nearly_smallest(found: list[Plan], size: Callable[[Plan], float], slowest: float) -> list[Plan]:
    """Sizes within 1% of each other count as equal, so that a few bytes cost no cycles."""
    fastest = min(map(_cycles, found))
    tolerable = [plan for plan in found if plan.cycles <= slowest * fastest]
    smallest = min(map(size, tolerable))
    return [plan for plan in tolerable if size(plan) <= _NEARLY_SMALLEST * smallest]


def _cycles(plan: Plan) -> float:
    return plan.cycles


def _ram(plan: Plan) -> float:
    return plan.ram


def _flash(plan: Plan) -> float:
    return plan.flash
