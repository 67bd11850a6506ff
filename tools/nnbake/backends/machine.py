"""The numbers that describe a core and its memories to the cost models."""

from dataclasses import dataclass, replace
from typing import Self

from nnbake.common.targets import STM32L4_FLASH, FlashTiming

_STALLS_DESPITE_PRELOAD = 0.1  # as a share of those without it


@dataclass(frozen=True)
class Machine:
    """Instruction counts belong to each kernel. This record holds what any kernel pays besides them.

    Kernels and this record count the cycles of a core that starts one instruction at a time. `pace` turns their totals
    into this core's own.
    """

    name: str  # whose cycles the estimates are, as it reads in a sentence
    call_cycles: int  # for dispatch, prologue and epilogue
    code_cache_bytes: int  # the longest loop that stays in the instruction cache, wherever it starts
    data_cache_bytes: int  # the most constants that stay in the data cache, wherever they start
    fetch_cycles_per_byte: float  # for code that is not in the cache
    flash_cycles_per_byte: float  # the stalls for constants that are not in the cache
    copy_cycles_per_byte: float  # from RAM to RAM
    float_cycles: float  # for one addition or multiplication
    stack_bytes: int  # a bound on the stack of one run, when compiled with optimisation
    float_library_bytes: int = 0  # the routines that a core without an FPU links for arithmetic on floats
    tile_sums: int = 8  # the most sums that a loop in C keeps in registers
    unrolled_bytes: int = 560  # the longest body of such a loop; with its rescaling, this just stays in the cache
    compiled_size: float = 1  # of C, against its size in Thumb-2
    dual_issue: bool = False  # the core can start a load beside a multiply
    pace: float = 1
    unaligned_cycles: float = 1  # more, for a load that straddles two words
    first_call_cycles: float = 0  # more, as a kernel's code and first constants come into the caches
    unordered_slowdown: float = 1  # of a short loop, most of whose instructions wait for the one before
    loop_exit_cycles: float = 0  # for the mispredicted branch that ends a loop
    preload_bytes: int = 0  # how far ahead of its use PLD fetches a stream from flash; 0 where PLD does nothing

    @property
    def stream_cycles_per_byte(self) -> float:
        """These are the stalls of a loop that reads its weights straight through, and preloads them where it can."""
        return self.flash_cycles_per_byte * (_STALLS_DESPITE_PRELOAD if self.preload_bytes else 1)

    def call(self, code_bytes: int) -> float:
        """The cycles for one call of a kernel whose code has left the cache."""
        return self.call_cycles + self.fetch_cycles_per_byte * code_bytes

    def copy_from_flash(self, size: int) -> float:
        return (self.copy_cycles_per_byte + self.flash_cycles_per_byte) * size

    def with_flash(self, flash: FlashTiming) -> Self:
        """Return the same core on a board whose flash stalls for more or less time than an STM32L4's."""
        ratio = flash.cycles_per_byte / STM32L4_FLASH.cycles_per_byte
        described = f"{flash.word_bytes * 8}-bit flash at {flash.wait_states} wait states"
        return replace(
            self,
            name=self.name.replace("STM32L4 flash", described),
            fetch_cycles_per_byte=ratio * self.fetch_cycles_per_byte,
            flash_cycles_per_byte=ratio * self.flash_cycles_per_byte,
        )
