/* A user's firmware for QEMU's MPS2 boards: a polled UART that holds one byte, and a timer at the core's clock. */
#include "net_runner.h"

#define REG(address) (*(volatile uint32_t *)(address))

#if __ARM_ARCH == 8 /* the AN505, in its secure state */
enum { UART = 0x50200000, TIMER = 0x50000000, CLOCK_HZ = 20000000 };
#else /* the AN385 */
enum { UART = 0x40004000, TIMER = 0x40000000, CLOCK_HZ = 25000000 };
#endif
enum { UART_DATA = UART, UART_STATE = UART + 4, UART_CTRL = UART + 8, UART_BAUDDIV = UART + 16 };
enum { TIMER_CTRL = TIMER, TIMER_VALUE = TIMER + 4, TIMER_RELOAD = TIMER + 8 };
enum { TX_FULL = 1, RX_FULL = 2, TX_AND_RX = 3 };

static int read_byte(void) { return REG(UART_STATE) & RX_FULL ? (int)REG(UART_DATA) : -1; }

static void write_bytes(const uint8_t *bytes, size_t count)
{
    while (count--) {
        while (REG(UART_STATE) & TX_FULL) {}
        REG(UART_DATA) = *bytes++;
    }
}

static uint32_t cycles(void) { return ~REG(TIMER_VALUE); }

void start(void)
{
    static const nnbake_port port = {read_byte, write_bytes, cycles, CLOCK_HZ};
    REG(UART_BAUDDIV) = CLOCK_HZ / 115200;
    REG(UART_CTRL) = TX_AND_RX;
    REG(TIMER_RELOAD) = 0xFFFFFFFF;
    REG(TIMER_CTRL) = 1;
    for (;;)
        net_serve(&port);
}

extern uint8_t stack_top[];

__attribute__((section(".start"), used)) static const struct {
    void *stack;
    void (*reset)(void);
} vectors = {stack_top, start};
