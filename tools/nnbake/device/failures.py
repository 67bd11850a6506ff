"""The ways in which talking to a board can fail, told apart."""

import struct

from nnbake.common.errors import CheckFailed


class LinkError(CheckFailed):
    """Any of the failures below."""


class PortBusy(LinkError):
    """Another program holds the port."""


class Unplugged(LinkError):
    """The port is gone."""


class Silent(LinkError):
    """No answer came."""


class Garbled(LinkError):
    """Bytes came, but no sound answer."""


class Refused(LinkError):
    """The firmware does not take this request."""


class Restarted(LinkError):
    """The board was reset since the last request."""


class StateLost(LinkError):
    """A stateful model cannot go on from where it was."""


class StaleFirmware(LinkError):
    """The board runs another build, or holds another model, than the one asked for."""


class Fault(LinkError):
    """The firmware crashed."""

    def __init__(self, report: bytes) -> None:
        exception, self.pc, self.lr, self.cfsr, self.hfsr, self.bfar, overflowed = struct.unpack("<7I", report)
        kind = "HardFault" if exception == _HARD_FAULT else f"unhandled exception {exception}"
        where = "after a stack overflow" if overflowed else f"at PC {self.pc:#010x} (LR {self.lr:#010x})"
        causes = [cause for bit, cause in _CAUSES.items() if self.cfsr & (1 << bit)]
        if self.cfsr & (1 << _BFAR_VALID):
            causes.append(f"address {self.bfar:#010x}")
        status = f"CFSR {self.cfsr:#010x}, HFSR {self.hfsr:#010x}"
        super().__init__(f"the board stopped with a {kind} {where}: {', '.join([*causes, status])}")


_HARD_FAULT = 3
_BFAR_VALID = 15
_CAUSES = {  # by their bits in CFSR
    0: "execution from a forbidden address",
    1: "data access violation",
    8: "bus error on fetching an instruction",
    9: "bus error on a data access",
    10: "bus error on an earlier write",
    11: "bus error on leaving an exception",
    12: "bus error on entering an exception",
    16: "undefined instruction",
    17: "jump to an even address",
    18: "bad exception return",
    19: "the FPU is off",
    24: "unaligned access",
    25: "division by zero",
}
