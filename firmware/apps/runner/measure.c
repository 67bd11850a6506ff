/* Cycles and peak stack. A slow tick carries the count past 32 bits, and tells the host that the board lives. */
#include "apps/runner/measure.h"

#include "hal/chip.h"
#include "hal/uart.h"
#include "link/frame.h"

#define STACK_PAINT 0x5AC3E17Bu
#define HEARTBEATS_A_SECOND 4

static volatile uint64_t counted;
static volatile uint32_t counted_until;

static inline void count_cycles(void)
{
    uint32_t now = cycles_now();
    counted += now - counted_until;
    counted_until = now;
}

void tick_handler(void)
{
    count_cycles();
    uart_write(FRAME_END);
}

void heartbeat(bool on)
{
    if (on) {
        uint32_t period = core_hz() / HEARTBEATS_A_SECOND;
        tick_start(period < TICK_MAX_PERIOD ? period : TICK_MAX_PERIOD);
    } else {
        tick_stop();
        barrier(); /* a last tick comes now, not inside the reply */
    }
}

nnbake_measurement measure_run(void (*run)(void *arena), void *arena)
{
    volatile uint32_t *before, *word;
    __asm__ volatile("mov %0, sp" : "=r"(before) : : "memory");
    for (word = stack_bottom; word < before; word++)
        *word = STACK_PAINT;

    heartbeat(true);
    counted = 0;
    counted_until = cycles_now();
    run(arena);
    interrupts_off();
    count_cycles();
    uint64_t cycles = counted;
    interrupts_on();
    heartbeat(false);

    for (word = stack_bottom; word < before && *word == STACK_PAINT; word++) {}
    return (nnbake_measurement){cycles, (uint32_t)(before - word) * sizeof *word};
}
