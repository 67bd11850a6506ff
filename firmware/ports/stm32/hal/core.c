#include "hal/core.h"

#include "hal/chip.h"

#define SCB_SHPR3 REG(0xE000ED20)

#define PRIORITY_SHIFT 4 /* an STM32 implements the top four bits */
#define SYST_ENABLE BIT(0)
#define SYST_TICKINT BIT(1)
#define SYST_CORE_CLOCK BIT(2)
#define DEMCR_TRCENA BIT(24)
#define DWT_CYCCNTENA BIT(0)
#define DWT_UNLOCK 0xC5ACCE55u
#define AIRCR_SYSRESETREQ (0x05FA0000u | BIT(2))

void irq_enable(unsigned number, unsigned priority)
{
    unsigned shift = 8 * (number % 4);
    NVIC_IPR(number / 4) = (NVIC_IPR(number / 4) & ~(0xFFu << shift)) | priority << PRIORITY_SHIFT << shift;
    NVIC_ISER(number / 32) = BIT(number % 32);
}

void tick_start(uint32_t period)
{
    SCB_SHPR3 = 1u << PRIORITY_SHIFT << 24;
    SYST_RVR = period - 1;
    SYST_CVR = 0;
    SYST_CSR = SYST_ENABLE | SYST_TICKINT | SYST_CORE_CLOCK;
}

void tick_stop(void) { SYST_CSR = 0; }

void cycles_start(void)
{
    SCB_DEMCR |= DEMCR_TRCENA;
#ifdef STM32H7
    DWT_LAR = DWT_UNLOCK; /* without a debugger, the M7 ignores writes to a locked DWT */
#endif
    DWT_CTRL |= DWT_CYCCNTENA;
}

void delay_cycles(uint32_t cycles)
{
    uint32_t start = cycles_now();
    for (uint32_t before = start, now; (now = cycles_now()) - start < cycles; before = now)
        if (now == before) /* A debugger has stopped the counter, and this loop would never end. */
            cycles_start();
}

void delay_us(uint32_t microseconds) { delay_cycles(microseconds * (core_hz() / 1000000)); }

void dcache_invalidate(const void *address, size_t bytes)
{
    if (!(SCB_CCR & CCR_DC))
        return;
    barrier();
    uint32_t end = (uint32_t)address + bytes;
    for (uint32_t line = (uint32_t)address & ~(CACHE_LINE - 1); line < end; line += CACHE_LINE)
        SCB_DCIMVAC = line;
    barrier();
}

void system_reset(void)
{
    barrier();
    SCB_AIRCR = AIRCR_SYSRESETREQ;
    barrier();
    for (;;) {}
}
