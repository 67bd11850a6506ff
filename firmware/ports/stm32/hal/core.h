/* The Cortex-M4 and M7 core: interrupts, SysTick, the cycle counter, sleep and caches. */
#ifndef HAL_CORE_H
#define HAL_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REG(address) (*(volatile uint32_t *)(address))
#define BIT(n) (1u << (n))

#define PASTE_(a, b) a##b
#define PASTE(a, b) PASTE_(a, b)

/* Armv7-M Architecture Reference Manual, chapters B3 and C1. */
#define DWT_CTRL REG(0xE0001000)
#define DWT_CYCCNT REG(0xE0001004)
#define DWT_LAR REG(0xE0001FB0)
#define SYST_CSR REG(0xE000E010)
#define SYST_RVR REG(0xE000E014)
#define SYST_CVR REG(0xE000E018)
#define NVIC_ISER(word) REG(0xE000E100 + 4 * (word))
#define NVIC_IPR(word) REG(0xE000E400 + 4 * (word))
#define SCB_VTOR REG(0xE000ED08)
#define SCB_AIRCR REG(0xE000ED0C)
#define SCB_CCR REG(0xE000ED14)
#define SCB_CFSR REG(0xE000ED28)
#define SCB_HFSR REG(0xE000ED2C)
#define SCB_BFAR REG(0xE000ED38)
#define SCB_CCSIDR REG(0xE000ED80)
#define SCB_CSSELR REG(0xE000ED84)
#define SCB_CPACR REG(0xE000ED88)
#define MPU_CTRL REG(0xE000ED94)
#define MPU_RNR REG(0xE000ED98)
#define MPU_RBAR REG(0xE000ED9C)
#define MPU_RASR REG(0xE000EDA0)
#define SCB_DEMCR REG(0xE000EDFC)
#define SCB_ICIALLU REG(0xE000EF50)
#define SCB_DCIMVAC REG(0xE000EF5C)
#define SCB_DCISW REG(0xE000EF60)

#define CCR_DC BIT(16)
#define CCR_IC BIT(17)
#define CACHE_LINE 32u
#define TICK_MAX_PERIOD BIT(24)

/* From the linker script. The arena is the models' working memory, aligned to a cache line. */
extern uint8_t arena[];
extern uint32_t stack_bottom[], stack_top[];

/* Puts a buffer in a RAM block named in the board file. It is not cleared at start-up. */
#define IN_RAM(block) __attribute__((section(".bss_in." #block), aligned(CACHE_LINE)))

/* Defines the handler of an interrupt: IRQ_HANDLER(38) { ... } */
#define IRQ_HANDLER(number) void PASTE(irq_, number)(void)

/* Priorities run from 0, the most urgent, to 15. The UART has 0; SysTick has 1. */
void irq_enable(unsigned number, unsigned priority);

/* Calls the application's tick_handler() every `period` core cycles, at most TICK_MAX_PERIOD. */
void tick_start(uint32_t period);
void tick_stop(void);
void tick_handler(void);

/* Harmless if the counter already runs. A debugger that lets go of the chip may stop it: pyOCD does. */
void cycles_start(void);
void delay_cycles(uint32_t cycles);
void delay_us(uint32_t microseconds);

/* Forgets cached copies of whole cache lines that DMA has written. Does nothing without a data cache. */
void dcache_invalidate(const void *address, size_t bytes);

__attribute__((noreturn)) void system_reset(void);

/* Wraps at 2^32, and may stand still during sleep. */
static inline uint32_t cycles_now(void) { return DWT_CYCCNT; }

static inline void interrupts_off(void) { __asm__ volatile("cpsid i" ::: "memory"); }
static inline void interrupts_on(void) { __asm__ volatile("cpsie i\n isb" ::: "memory"); }
static inline void barrier(void) { __asm__ volatile("dsb\n isb" ::: "memory"); }

/* With DBG_SLEEP set, some STM32s wake up to wrongly prefetched instructions, which the ISB throws away. */
static inline void wait_for_interrupt(void) { __asm__ volatile("dsb\n wfi\n isb" ::: "memory"); }

/* Tests and sleeps with interrupts masked, so that one arriving in between still ends the sleep. */
#define SLEEP_UNLESS(condition)   \
    do {                          \
        interrupts_off();         \
        if (!(condition))         \
            wait_for_interrupt(); \
        interrupts_on();          \
    } while (0)

#endif
