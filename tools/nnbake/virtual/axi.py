"""The STM32H743's flash and SRAM, as the Cortex-M7's caches see them over the AXI bus."""

from typing import Any

_LATENCY = 4  # bus cycles before a cache line starts to arrive; the one figure that was fitted to a chip's times
_FLASH_WORD_SHIFT, _SRAM_WORD_SHIFT = 5, 3  # Flash gives 32 bytes at a time, and SRAM 8.
_SRAM_ORIGIN, _SRAM_END = 0x2400_0000, 0x4000_0000  # all RAM above the DTCM


def configure_axi(m7: Any, bus_divider: int, wait_states: int) -> None:
    """Set the memories of an M7 in native/m7_state.h. A bus cycle takes `bus_divider` cycles of the core."""
    m7.flash.latency = m7.sram.latency = bus_divider * _LATENCY
    m7.flash.period, m7.flash.piece_shift = bus_divider * (wait_states + 1), _FLASH_WORD_SHIFT
    m7.sram.period, m7.sram.piece_shift = bus_divider, _SRAM_WORD_SHIFT
    m7.sram_origin, m7.sram_size = _SRAM_ORIGIN, _SRAM_END - _SRAM_ORIGIN
