/* What each chip family provides, in chips/FAMILY/chip.c and registers.h. */
#ifndef HAL_CHIP_H
#define HAL_CHIP_H

#include "board.h"
#include "hal/core.h"
#include BOARD_REGISTERS

enum { CACHE_INSTRUCTIONS = 1, CACHE_DATA = 2, CACHE_PREFETCH = 4 };

/* Takes the chip from reset to the board's clock, with its caches on. */
void chip_start(void);

/* The CACHE_ flags of what is switched on, read back from the chip. */
unsigned chip_caches(void);

uint32_t core_hz(void);
static inline uint32_t apb1_hz(void) { return core_hz() / BOARD_APB1_DIVIDER; }
static inline uint32_t apb2_hz(void) { return core_hz() / BOARD_APB2_DIVIDER; } /* The H7's APB4 runs as fast. */

/* Reading the register back gives the clock time to reach the peripheral. */
#define clock_enable(enable_register, bit) ((enable_register) |= BIT(bit), (void)(enable_register))

#define WAIT_UNTIL(condition) while (!(condition)) {}

#define DBGMCU_DBG_SLEEP BIT(0)

/* A probe may fail to attach to a sleeping core without it. */
static inline void allow_debug_in_sleep(void) { DBGMCU_CR |= DBGMCU_DBG_SLEEP; }

#endif
