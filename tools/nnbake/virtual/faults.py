"""What the virtual board refuses, and the wording of faults."""

from nnbake.common.errors import CheckFailed
from nnbake.virtual.emulator import Emulator

_UNALIGNED = 24
_CFSR = {
    8: "a jump to an address with no code",
    9: "an access to an address with no memory",
    12: "an overflow of the stack",
    16: "an undefined instruction",
    17: "a jump that left Thumb state",
    18: "a corrupt exception return",
    19: "a floating-point instruction with the FPU off",
    _UNALIGNED: "an unaligned multi-word access",
}


class Rejected(CheckFailed):
    """The firmware did something that would not work on the chip."""


def describe_fault(cfsr: int) -> str:
    return (
        ", then ".join(text for bit, text in _CFSR.items() if cfsr & (1 << bit)) or "an exception that it cannot take"
    )


def describe_halt(core: Emulator) -> str:
    """Say what stopped a core that halts on its faults."""
    if core.state.halt == core.hooks.WROTE_FLASH:
        return "a store to flash"
    if core.traps_unaligned and core.state.nvic.cfsr & (1 << _UNALIGNED):
        return "an unaligned access"
    return describe_fault(core.state.nvic.cfsr)
