#include "chips/art.h"

#define CR_PLLON BIT(24)
#define CR_PLLRDY BIT(25)
#define PLL_FIELDS 0x0F437FFFu /* the other bits must keep their reset values */
#define PLL_M(m) (m)
#define PLL_N(n) ((n) << 6)
#define PLL_P(p) (((p) / 2u - 1) << 16)
#define PLL_Q(q) ((q) << 24)
#define CFGR_SW_PLL 2u
#define CFGR_SWS(cfgr) ((cfgr) >> 2 & 3)
#define CFGR_APB1_HALF (4u << 10) /* APB1 may not exceed 42 MHz */

/* The chip resets to the 16 MHz HSI in voltage scale 2, which allows 84 MHz.
 * At 2.7 V or more, flash needs a wait state for each 30 MHz. */
void chip_start(void)
{
    art_start((BOARD_CLOCK_MHZ - 1) / 30);
    RCC_PLLCFGR = (RCC_PLLCFGR & ~PLL_FIELDS) | PLL_M(16) | PLL_N(4 * BOARD_CLOCK_MHZ) | PLL_P(4) | PLL_Q(7);
    RCC_CR |= CR_PLLON;
    WAIT_UNTIL(RCC_CR & CR_PLLRDY);
    RCC_CFGR = CFGR_APB1_HALF;
    RCC_CFGR |= CFGR_SW_PLL;
    WAIT_UNTIL(CFGR_SWS(RCC_CFGR) == CFGR_SW_PLL);
}

unsigned chip_caches(void) { return art_caches(); }

uint32_t core_hz(void) { return BOARD_CLOCK_MHZ * 1000000u; }
uint32_t apb1_hz(void) { return core_hz() / 2; }
uint32_t apb2_hz(void) { return core_hz(); }
