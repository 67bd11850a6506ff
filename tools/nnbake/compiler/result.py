"""What the compiler is asked for, and what it hands to the stages after it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nnbake.common.targets import FlashTiming, Size, parse_hop, parse_size
from nnbake.ir import Tensor
from nnbake.ir.steps import Step
from nnbake.ir.stream import Stream


@dataclass(frozen=True)
class Target:
    """This is the core to tune for, and the bytes that its board has free for the model (None: no limit)."""

    core: str = "cortex-m4"  # a key of backends.BACKENDS
    ram: int | None = None  # for the arena
    flash: int | None = None
    name: str = ""  # the board, for messages
    flash_timing: FlashTiming | None = None  # the board's, where it is not what the core's cost model assumes


@dataclass(frozen=True)
class Options:
    name: str = "net"
    optimize: str = "speed"  # or "ram", "flash"
    state: str = "auto"  # or "keep", "reset"
    target: Target = Target()
    fuse: bool = True  # False keeps each layer in its own kernel, to find the wrong one in a fused group
    ram: int | None = None  # asks for the fastest plan within so many bytes, stack included
    flash: int | None = None
    channels_last: bool = False  # how a model is loaded, where it is given as a file: see `importers.load_model`
    self_test: bool = False  # adds NAME_self_test
    hop: int | None = None  # the input is pushed a row at a time, with a result after every so many

    @staticmethod
    def asked(optimize: str, state: str, ram: Size, flash: Size, channels_last: bool, hop: int | None) -> "Options":
        """Take the words that every interface shares, where a size may be text such as "20k"."""
        return Options(
            optimize=optimize,
            state=state,
            ram=parse_size(ram),
            flash=parse_size(flash),
            channels_last=channels_last,
            hop=None if hop is None else parse_hop(hop),
        )


class Offer(NamedTuple):
    """This is one plan that the scheduler could give."""

    arena_size: int
    cycles: int


@dataclass(frozen=True)
class Block:
    """A block is a piece of the arena, and is in use from its first step to its last."""

    label: str
    offset: int
    size: int
    first_step: int
    last_step: int


@dataclass(frozen=True)
class Compiled:
    name: str
    files: dict[str, str] = field(repr=False)  # NAME.h, NAME.c and NAME_weights.h
    model: bytes = field(repr=False)  # the repaired .tflite, which is what the interpreter must be given
    inputs: list[Tensor]
    outputs: list[Tensor]
    arena_size: int
    arena_alignment: int
    flash: int  # constants, and an estimate of the code
    stateful: bool  # a run depends on earlier runs
    clears_state: bool  # the model has state, and each run starts by clearing it
    steps: list[Step]
    blocks: list[Block]
    notes: list[str]  # one line each, for the user: repairs, and plans changed to fit
    exact: bool = True  # False: it computes in float, so its results are close to the interpreter's
    stack_size: int = 0  # NAME_STACK_SIZE when optimised, which `Options.ram` sets aside beside the arena
    cycles_of: str = ""  # the machine whose cycles the estimates are
    trade: list[Offer] = field(default_factory=list)  # by rising RAM, each faster than the last
    templates: frozenset[str] = frozenset()  # that went into the C
    model_sha256: str = ""  # of the .tflite before any repairs, as NAME_MODEL_SHA256 gives it
    stream: Stream | None = None  # with a hop; the steps and their figures are then those of one hop
    longest_push: int = 0  # the estimated cycles of the push that does most

    @property
    def macs(self) -> int:
        return sum(step.macs for step in self.steps)

    @property
    def cycles(self) -> int:
        return sum(step.cycles for step in self.steps)
