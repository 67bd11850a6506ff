"""Virtual boards: emulated chips that boot the very image that would be flashed. See docs/boards.md."""

from nnbake.virtual.bare import BareMachine, Call
from nnbake.virtual.bare_runner import BareRunner
from nnbake.virtual.board import VirtualBoard
from nnbake.virtual.faults import Rejected
from nnbake.virtual.i2c_bus import I2cDevice
from nnbake.virtual.peripheral import Gate, Peripheral, Site, field

__all__ = [
    "BareMachine",
    "BareRunner",
    "Call",
    "Gate",
    "I2cDevice",
    "Peripheral",
    "Rejected",
    "Site",
    "VirtualBoard",
    "field",
]
