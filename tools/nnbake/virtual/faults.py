"""What the virtual board refuses, and the wording of faults."""

from nnbake.common.errors import CheckFailed

_CFSR = {
    8: "a jump to an address with no code",
    9: "an access to an address with no memory",
    12: "an overflow of the stack",
    16: "an undefined instruction",
    17: "a jump that left Thumb state",
    18: "a corrupt exception return",
    19: "a floating-point instruction with the FPU off",
    24: "an unaligned multi-word access",
}


class Rejected(CheckFailed):
    """The firmware did something that would not work on the chip."""


def describe_fault(cfsr: int) -> str:
    return (
        ", then ".join(text for bit, text in _CFSR.items() if cfsr & (1 << bit)) or "an exception that it cannot take"
    )
