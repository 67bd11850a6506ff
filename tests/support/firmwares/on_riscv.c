/* A user's firmware for QEMU's RISC-V `virt` machine: a 16550 UART, and a timer that is slower than the core. */
#include "net.h"
#include "net_runner.h"

#define UART_DATA (*(volatile uint8_t *)0x10000000)
#define UART_STATUS (*(volatile uint8_t *)0x10000005)
#define MTIME (*(volatile uint32_t *)0x0200BFF8)

enum { DATA_READY = 0x01, TX_EMPTY = 0x20, MTIME_HZ = 10000000, CLOCK_HZ = 160000000 };

static int read_byte(void) { return UART_STATUS & DATA_READY ? UART_DATA : -1; }

static void write_bytes(const uint8_t *bytes, size_t count)
{
    while (count--) {
        while (!(UART_STATUS & TX_EMPTY)) {}
        UART_DATA = *bytes++;
    }
}

static uint32_t ticks(void) { return MTIME; }

static void identify(nnbake_chip *chip) { chip->clock_hz = CLOCK_HZ; }

void serve(void)
{
    static uint64_t arena[NET_ARENA_SIZE / 8];
    static const nnbake_port port = {read_byte, write_bytes, ticks, MTIME_HZ};
    static const nnbake_hooks hooks = {.arena = arena, .identify = identify};
    for (;;)
        net_serve_with(&port, &hooks);
}

__asm__(".pushsection .start, \"ax\"\n .global start\n start: la sp, stack_top\n j serve\n .popsection");
