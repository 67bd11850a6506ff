"""Ordering a routine's instructions for a core that starts two at a time, in order, as the Cortex-M7 does.

Each run of straight code is list-scheduled: every cycle takes the pair that is ready and has the most work waiting on
it. Registers stay as they are, so a template has to leave its values in enough of them for their work to overlap.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from nnbake.backends.dsp.instructions import FLAGS, LANE_FLAGS, Access, Instruction, Latency, Unit, conditional, parse

_CANDIDATES = 4  # that are tried as the first of a pair
_BRANCH_LEAD = 3  # cycles: a mispredicted branch costs less if its flags were set this early
_STORE_QUEUE = 5
_NARROW_STORE_CYCLES = 4  # DTCM has ECC, so it reads, changes and writes back the word of a narrow store
_ONE_EACH_CYCLE = int(Unit.SHIFTER | Unit.MULTIPLIER)
_NEVER_SECOND = int(Unit.FIRST | Unit.ALONE)
_MULTIPLIER, _SHIFT, _SHIFTER, _ALONE = map(int, (Unit.MULTIPLIER, Unit.SHIFT, Unit.SHIFTER, Unit.ALONE))


@dataclass(eq=False, slots=True)
class _Node:
    instruction: Instruction
    units: int
    followers: dict["_Node", int] = field(default_factory=dict)  # with the cycles that each must wait
    awaited: int = 0  # instructions before it that have not started
    earliest: int = 0
    urgency: float = 0  # the cycles from its start to the end of the run, at least

    def precedes(self, follower: "_Node", delay: int) -> None:
        if follower is not self:
            follower.awaited += follower not in self.followers
            self.followers[follower] = max(delay, self.followers.get(follower, 0))


def for_dual_issue(lines: Sequence[str], read_only: frozenset[str] = frozenset()) -> list[str]:
    """No store changes what is loaded through the `read_only` registers. Any other two pointers may meet."""
    ordered: list[str] = []
    for run, fixed in _runs(lines):
        ordered += [*_ordered(tuple(run), read_only), *fixed]
    return ordered


def _runs(lines: Sequence[str]) -> Iterator[tuple[list[Instruction], list[str]]]:
    """Each run of instructions that may move comes with the lines that end it."""
    run: list[Instruction] = []
    left = deque(lines)
    while left:
        taken = [left.popleft()]
        mnemonic = taken[0].partition(" ")[0]
        if mnemonic.startswith("it"):
            taken += [left.popleft() for _ in mnemonic[1:]]
        if instruction := conditional(*taken) if mnemonic == "it" else parse(taken[0]):
            run.append(instruction)
        else:
            yield run, taken
            run = []
    yield run, []


def _dependences(run: Sequence[Instruction], read_only: frozenset[str]) -> list[_Node]:
    nodes = [_Node(instruction, int(instruction.units)) for instruction in run]
    writers: dict[str, tuple[_Node, Latency]] = {}
    readers: defaultdict[str, list[_Node]] = defaultdict(list)
    accesses: list[tuple[_Node, Access, _Node | None]] = []  # each with what last wrote its base
    ignored = None if any(name == LANE_FLAGS for each in run for name, _ in each.reads) else LANE_FLAGS
    for node in nodes:
        instruction = node.instruction
        for name, use in instruction.reads:
            if name in writers:
                writer, latency = writers[name]
                writer.precedes(node, latency[use] + writer.instruction.cycles - 1)
            readers[name].append(node)
        if (access := instruction.access) and (access.is_store or access.base not in read_only):
            origin = writers[access.base][0] if access.base in writers else None
            for earlier, other, other_origin in accesses:
                if (access.is_store or other.is_store) and _may_meet(access, other, origin is other_origin):
                    earlier.precedes(node, 0)
            accesses.append((node, access, origin))
        for name, latency in instruction.writes:
            if name != ignored:
                for earlier in readers.pop(name, None) or ([writers[name][0]] if name in writers else []):
                    earlier.precedes(node, 0)
                writers[name] = node, latency
    if FLAGS in writers:
        writers[FLAGS][0].urgency = _BRANCH_LEAD
    for node in reversed(nodes):
        behind = (follower.urgency + max(delay, 0.5) for follower, delay in node.followers.items())
        node.urgency = max(node.urgency, max(behind, default=0))
    return nodes


def _may_meet(first: Access, second: Access, same_origin: bool) -> bool:
    """A routine's stack frame is reached through sp alone."""
    if first.base != second.base:
        return "sp" not in (first.base, second.base)
    if not same_origin or first.offset is None or second.offset is None:
        return True
    return first.offset < second.offset + second.size and second.offset < first.offset + first.size


def _may_pair(first: _Node, second: _Node) -> bool:
    if first.units & _ALONE or second.units & _NEVER_SECOND or first.units & second.units & _ONE_EACH_CYCLE:
        return False
    if first.units & _SHIFT and second.units & _SHIFTER:
        return False
    one, other = first.instruction.access, second.instruction.access
    if not one or not other or one.is_store or other.is_store:
        return True
    # Two loads wait for each other unless one word is even and the other odd.
    if one.base != other.base or one.offset is None or other.offset is None:
        return False
    return (one.offset - other.offset) % 8 == 4


def _is_narrow_store(node: _Node) -> bool:
    access = node.instruction.access
    return access is not None and access.is_store and access.size < 4


def _best_pair(ready: list[_Node], cycle: int) -> tuple[_Node, ...]:
    """The multiplier is the bottleneck, so keeping it busy comes first."""
    ready.sort(key=lambda node: -node.urgency)
    multiplies = [node for node in ready[_CANDIDATES:] if node.units & _MULTIPLIER]
    candidates = ready[:_CANDIDATES] + multiplies[:1]
    best: tuple[_Node, ...] = ()
    best_worth = (False, 0, 0.0)
    for first in candidates:
        freed = [n for n, delay in first.followers.items() if not delay and n.awaited == 1 and n.earliest <= cycle]
        seconds = [second for second in (*ready, *freed) if second is not first and _may_pair(first, second)]
        pairs: list[tuple[_Node, ...]] = [(first, second) for second in seconds]
        for pair in pairs or [(first,)]:
            units = first.units | pair[-1].units
            worth = bool(units & _MULTIPLIER), len(pair), first.urgency + pair[-1].urgency
            if worth > best_worth:
                best, best_worth = pair, worth
    return best


@lru_cache(512)
def _ordered(run: tuple[Instruction, ...], read_only: frozenset[str]) -> list[str]:
    waiting = [node for node in _dependences(run, read_only) if not node.awaited]
    lines: list[str] = []
    cycle = stores_drained = 0
    while waiting:
        is_queue_full = stores_drained - cycle > _NARROW_STORE_CYCLES * (_STORE_QUEUE - 1)
        ready = [node for node in waiting if node.earliest <= cycle and not (is_queue_full and _is_narrow_store(node))]
        pair = _best_pair(ready, cycle)
        for node in pair:
            waiting.remove(node)
            lines += node.instruction.text.splitlines()
            if _is_narrow_store(node):
                stores_drained = max(stores_drained, cycle) + _NARROW_STORE_CYCLES
            for follower, delay in node.followers.items():
                follower.earliest = max(follower.earliest, cycle + delay)
                follower.awaited -= 1
                if not follower.awaited:
                    waiting.append(follower)
        cycle += pair[0].instruction.cycles if pair else 1
    return lines
