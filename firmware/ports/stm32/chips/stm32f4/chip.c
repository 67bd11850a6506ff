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
#define APB_CODE(divider) ((divider) == 1 ? 0u : (divider) == 2 ? 4u : 5u)
#define CFGR_APB_DIVIDERS (APB_CODE(BOARD_APB1_DIVIDER) << 10 | APB_CODE(BOARD_APB2_DIVIDER) << 13)

#define PWR_SCALE_1 (3u << 14)
#define PWR_VOSRDY BIT(14)
#define PWR_OVER_DRIVE BIT(16) /* Each of these two is asked for in PWR_CR, and confirmed in PWR_CSR. */
#define PWR_OVER_DRIVE_SWITCH BIT(17)

/* The PLL gets 1 MHz from the HSI. Its VCO must stay within 192 to 432 MHz, and its Q output within 48 MHz. */
#define CORE_DIVIDER (4 * BOARD_CLOCK_MHZ <= 432 ? 4 : 2)
#define VCO_MHZ (CORE_DIVIDER * BOARD_CLOCK_MHZ)
#define Q_DIVIDER ((VCO_MHZ + 47) / 48)

/* The chip resets to the 16 MHz HSI. An F401 or F41x is then in voltage scale 2, which allows 84 MHz, and the others
 * are in scale 1, which allows 168. */
void chip_start(void)
{
    art_start();
#ifdef BOARD_NEEDS_SCALE_1
    clock_enable(RCC_APB1ENR, PWR_CLOCK_BIT);
    PWR_CR |= PWR_SCALE_1; /* The scale can be chosen only while the PLL is off, and takes effect as it starts. */
#endif
    RCC_PLLCFGR = (RCC_PLLCFGR & ~PLL_FIELDS) | PLL_M(16) | PLL_N(VCO_MHZ) | PLL_P(CORE_DIVIDER) | PLL_Q(Q_DIVIDER);
    RCC_CR |= CR_PLLON;
    WAIT_UNTIL(RCC_CR & CR_PLLRDY);
#ifdef BOARD_NEEDS_SCALE_1
    WAIT_UNTIL(PWR_CSR & PWR_VOSRDY);
#endif
#ifdef BOARD_NEEDS_OVER_DRIVE
    clock_enable(RCC_APB1ENR, PWR_CLOCK_BIT);
    PWR_CR |= PWR_OVER_DRIVE;
    WAIT_UNTIL(PWR_CSR & PWR_OVER_DRIVE);
    PWR_CR |= PWR_OVER_DRIVE_SWITCH;
    WAIT_UNTIL(PWR_CSR & PWR_OVER_DRIVE_SWITCH);
#endif
    RCC_CFGR = CFGR_APB_DIVIDERS;
    RCC_CFGR |= CFGR_SW_PLL;
    WAIT_UNTIL(CFGR_SWS(RCC_CFGR) == CFGR_SW_PLL);
}

unsigned chip_caches(void) { return art_caches(); }

uint32_t core_hz(void) { return BOARD_CLOCK_MHZ * 1000000u; }
