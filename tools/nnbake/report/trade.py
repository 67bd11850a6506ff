"""The trade between RAM and cycles: a few plans, spread from the least RAM to the fastest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nnbake.common.errors import CheckFailed
from nnbake.compiler.result import Offer
from nnbake.report.analysis import Analysis, unlimited
from nnbake.report.terminal import Rows

MOST_POINTS = 6


@dataclass(frozen=True)
class Point:
    """The figures count the front end, if the model carries one."""

    ram: int  # with the stack, as `--ram` takes it
    cycles: int
    flash: int
    chosen: bool = False


def trade(analysis: Analysis) -> list[Point]:
    """Return the points by rising RAM. All of them fit the board and the limit on flash.

    Each is compiled with its RAM as the limit, so its figures are what the user gets by asking for that RAM.
    """
    for_speed = replace(analysis.options, optimize="speed")
    compiled, room = analysis.compiled, analysis.options.target.ram
    chosen = [] if analysis.misfit else [Point(analysis.ram_with_stack, analysis.cycles, analysis.flash, chosen=True)]
    offers = compiled.trade
    if analysis.options.optimize == "flash":  # Planning for flash offers only small plans, and not the fast ones.
        offers = analysis.replanned(unlimited(for_speed)).compiled.trade
    offers = [offer for offer in offers if room is None or offer.arena_size <= room]
    own = [Offer(compiled.arena_size, compiled.cycles)] if chosen else []

    found = list(chosen)
    for offer in _spread(offers, own):
        ram = offer.arena_size + analysis.ram_with_stack - compiled.arena_size
        try:
            other = analysis.replanned(replace(for_speed, ram=ram))
        except CheckFailed:
            continue
        found.append(Point(ram, other.cycles, other.flash))

    points: list[Point] = []
    for point in sorted(found, key=lambda point: point.ram):
        if point.chosen or all(point.cycles < smaller.cycles for smaller in points):
            points.append(point)
    return points


def _spread(offers: Sequence[Offer], taken: Sequence[Offer]) -> list[Offer]:
    """Pick both ends, and then each time the offer that would lie farthest from all others on a chart."""
    if not offers:
        return []
    least, fastest = offers[0], offers[-1]
    ram_span, cycles_span = fastest.arena_size - least.arena_size or 1, least.cycles - fastest.cycles or 1
    picked = {offer.arena_size: offer for offer in (least, fastest, *taken)}

    def distance(offer: Offer) -> float:
        return min(
            math.hypot((offer.arena_size - other.arena_size) / ram_span, (offer.cycles - other.cycles) / cycles_span)
            for other in picked.values()
        )

    while len(picked) < MOST_POINTS and (left := [offer for offer in offers if offer.arena_size not in picked]):
        farthest = max(left, key=distance)
        picked[farthest.arena_size] = farthest
    return [offer for offer in picked.values() if offer not in taken]


def trade_rows(points: Sequence[Point], cycles_heading: str) -> Rows:
    fewest = min(point.cycles for point in points)
    rows = [["plan", "--ram", cycles_heading, "over the fastest", "flash"]]
    for point in points:
        roles = {"chosen": point.chosen, "least RAM": point is points[0], "fastest": point.cycles == fewest}
        role = ", ".join(name for name, applies in roles.items() if applies)
        slower = f"+{point.cycles / fewest - 1:.1%}" if point.cycles > fewest else ""
        rows.append([role, f"{point.ram:,}", f"{point.cycles:,}", slower, f"{point.flash:,}"])
    return rows


def trade_note(analysis: Analysis) -> str:
    counted = "the arena, the stack and the front end" if analysis.front_end else "the arena and the stack"
    aim = "" if analysis.options.optimize == "speed" else " with --optimize speed"
    return f"For another plan, give its figure as --ram{aim}. That counts {counted}; flash is an estimate."
