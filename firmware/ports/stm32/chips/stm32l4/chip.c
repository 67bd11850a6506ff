#include "chips/art.h"

#define CR_HSION BIT(8)
#define CR_HSIRDY BIT(10)
#define CR_PLLON BIT(24)
#define CR_PLLRDY BIT(25)
#define PLL_FROM_HSI16 2u
#define PLL_M(m) (((m) - 1u) << 4)
#define PLL_N(n) ((n) << 8)
#define PLL_R(r) (((r) / 2u - 1) << 25 | BIT(24))
#define CFGR_SW_PLL 3u
#define CFGR_SWS(cfgr) ((cfgr) >> 2 & 3)

/* The chip resets into voltage range 1, which needs a wait state for each 16 MHz. */
void chip_start(void)
{
    art_start((BOARD_CLOCK_MHZ - 1) / 16);
    RCC_CR |= CR_HSION;
    WAIT_UNTIL(RCC_CR & CR_HSIRDY);
    RCC_PLLCFGR = PLL_FROM_HSI16 | PLL_M(2) | PLL_N(BOARD_CLOCK_MHZ / 2) | PLL_R(4);
    RCC_CR |= CR_PLLON;
    WAIT_UNTIL(RCC_CR & CR_PLLRDY);
    RCC_CFGR = CFGR_SW_PLL;
    WAIT_UNTIL(CFGR_SWS(RCC_CFGR) == CFGR_SW_PLL);
}

unsigned chip_caches(void) { return art_caches(); }

uint32_t core_hz(void) { return BOARD_CLOCK_MHZ * 1000000u; }
uint32_t apb1_hz(void) { return core_hz(); }
uint32_t apb2_hz(void) { return core_hz(); }
