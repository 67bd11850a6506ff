/* The vector table, and the way from reset to main(). */
#include <string.h>

#include "hal/chip.h"
#include "hal/uart.h"

#define CPACR_FPU (0xFu << 20)

extern uint8_t data_image[], data_start[], data_end[], bss_start[], bss_end[];

int main(void);
void reset_handler(void);

/* Hands report_fault() the exception's frame, on a stack of its own: the old one may have overflowed. */
__attribute__((naked)) void fault_handler(void)
{
    __asm__("cpsid i\n"
            "mov r0, sp\n"
            "mrs r1, ipsr\n"
            "movw r2, #:lower16:fault_stack_top\n"
            "movt r2, #:upper16:fault_stack_top\n"
            "mov sp, r2\n"
            "b report_fault");
}

/* Interrupts 0 to 149: as many as the H743 has. */
#define TEN(X, t) X(t##0) X(t##1) X(t##2) X(t##3) X(t##4) X(t##5) X(t##6) X(t##7) X(t##8) X(t##9)
#define EACH_IRQ(X)                                                                       \
    TEN(X, ) TEN(X, 1) TEN(X, 2) TEN(X, 3) TEN(X, 4) TEN(X, 5) TEN(X, 6) TEN(X, 7) TEN(X, 8) \
    TEN(X, 9) TEN(X, 10) TEN(X, 11) TEN(X, 12) TEN(X, 13) TEN(X, 14)

#define UNLESS_DEFINED __attribute__((weak, alias("fault_handler")))
#define DECLARE(number) IRQ_HANDLER(number) UNLESS_DEFINED;
#define ENTRY(number) irq_##number,

void tick_handler(void) UNLESS_DEFINED;
EACH_IRQ(DECLARE)

static const struct {
    uint32_t *stack;
    void (*exceptions[15])(void);
    void (*interrupts[150])(void);
} vectors __attribute__((section(".vectors"), used)) = {
    stack_top,
    {
        reset_handler,
        fault_handler, /* NMI */
        fault_handler, /* HardFault, to which the other faults escalate */
        [10] = fault_handler, /* SVCall */
        [13] = fault_handler, /* PendSV */
        tick_handler,
    },
    {EACH_IRQ(ENTRY)},
};

void reset_handler(void)
{
    SCB_VTOR = (uint32_t)&vectors;
    SCB_CPACR |= CPACR_FPU;
    barrier();
    chip_start();
    memcpy(data_start, data_image, data_end - data_start);
    memset(bss_start, 0, bss_end - bss_start);
    cycles_start();
    uart_start();
    main();
    for (;;)
        wait_for_interrupt();
}
