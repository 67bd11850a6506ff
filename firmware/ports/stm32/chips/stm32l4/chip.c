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
#define CFGR_AHB_HALF (8u << 4)
#define CR5_R1MODE BIT(8)

static void switch_to_pll(uint32_t pll_dividers, uint32_t bus_dividers)
{
    RCC_CR |= CR_HSION;
    WAIT_UNTIL(RCC_CR & CR_HSIRDY);
    RCC_PLLCFGR = PLL_FROM_HSI16 | pll_dividers;
    RCC_CR |= CR_PLLON;
    WAIT_UNTIL(RCC_CR & CR_PLLRDY);
    RCC_CFGR = bus_dividers;
    RCC_CFGR |= CFGR_SW_PLL;
    WAIT_UNTIL(CFGR_SWS(RCC_CFGR) == CFGR_SW_PLL);
}

/* The chip resets into voltage range 1, which allows 80 MHz. */
void chip_start(void)
{
    art_start();
#ifdef BOARD_NEEDS_BOOST
    /* An L4+ goes higher in boost mode. Its regulator cannot follow the whole step, so the core takes it in two. */
    clock_enable(RCC_APB1ENR, PWR_CLOCK_BIT);
    PWR_CR5 &= ~CR5_R1MODE;
    switch_to_pll(PLL_M(4) | PLL_N(BOARD_CLOCK_MHZ / 2) | PLL_R(2), CFGR_AHB_HALF);
    cycles_start();
    delay_us(1);
    RCC_CFGR &= ~CFGR_AHB_HALF;
#else
    switch_to_pll(PLL_M(2) | PLL_N(BOARD_CLOCK_MHZ / 2) | PLL_R(4), 0);
#endif
}

unsigned chip_caches(void) { return art_caches(); }

uint32_t core_hz(void) { return BOARD_CLOCK_MHZ * 1000000u; }
