#include "hal/chip.h"

#define IS_H72X (BOARD_DEVICE_ID == 0x483) /* or an H73x; otherwise it is an H74x or H75x */
#define REVISION_V 0x2003u
#define FIRST_FIXED_REVISION 0x2000u

#define CR3_SUPPLY 7u
#define CR3_LDOEN BIT(1)
#define CSR1_ACTVOSRDY BIT(13)
#define D3CR_VOSRDY BIT(13)
#define D3CR_VOS (3u << 14)
#define D3CR_TOP_SCALE (IS_H72X ? 0 : D3CR_VOS)
#define APB4_SYSCFG 1
#define PWRCR_ODEN BIT(0)
#define ACR_LATENCY 15u
#define ACR_WRHIGHFREQ(delay) ((delay) << 4)

#define CR_PLL1ON BIT(24)
#define CR_PLL1RDY BIT(25)
#define PLL_FROM_HSI 0u
#define PLL_M(m) ((m) << 4)
#define PLL_INPUT_4_TO_8_MHZ (2u << 2)
#define PLL_DIVP1EN BIT(16)
#define PLL_DIVR1EN BIT(18) /* clocks the trace units, to which OpenOCD writes whenever it attaches */
#define PLL_N(n) ((n) - 1u)
#define PLL_P(p) (((p) - 1u) << 9)
#define PLL_Q(q) (((q) - 1u) << 16)
#define PLL_R(r) (((r) - 1u) << 24)
#define AHB_HALF 8u
#define APB_HALF 4u
#define CFGR_SW_PLL1 3u
#define CFGR_SWS(cfgr) ((cfgr) >> 3 & 7)
#define AHB2_ALL_SRAM ((IS_H72X ? 3u : 7u) << 29)

#define RASR_ENABLE BIT(0)
#define RASR_4_GIB (31u << 1)
#define RASR_ONLY_EIGHTHS(mask) ((0xFFu & ~(mask)) << 8)
#define RASR_FULL_ACCESS (3u << 24) /* and strongly ordered, as TEX, C and B are 0 */
#define RASR_NEVER_EXECUTE BIT(28)
#define MPU_ENABLE BIT(0)
#define MPU_DEFAULT_ELSEWHERE BIT(2)

static unsigned revision(void) { return DBGMCU_IDCODE >> 16; }

static unsigned core_mhz(void) { return IS_H72X || revision() >= REVISION_V ? BOARD_CLOCK_MHZ : 400; }

/* The top scale allows an H72x 520 MHz. It allows an H74x 400, and 480 with overdrive on top of it. */
static void raise_voltage(bool overdrive)
{
    PWR_CR3 = (PWR_CR3 & ~CR3_SUPPLY) | CR3_LDOEN;
    WAIT_UNTIL(PWR_CSR1 & CSR1_ACTVOSRDY);
    PWR_D3CR = (PWR_D3CR & ~D3CR_VOS) | D3CR_TOP_SCALE;
    (void)PWR_D3CR;
    WAIT_UNTIL(PWR_D3CR & D3CR_VOSRDY);
    if (overdrive) {
        clock_enable(RCC_APB4ENR, APB4_SYSCFG);
        SYSCFG_PWRCR |= PWRCR_ODEN;
        (void)SYSCFG_PWRCR;
        WAIT_UNTIL(PWR_D3CR & D3CR_VOSRDY);
    }
}

/* From the 64 MHz HSI, which needs no solder bridge. AHB gets half of the core's clock, the APBs a quarter. */
static void raise_clock(unsigned mhz)
{
    unsigned wait_states = mhz > 400 ? BOARD_WAIT_STATES : 2;
    unsigned divider = IS_H72X ? 1 : 2; /* The H72x's VCO stops at 836 MHz, and the H74x cannot divide by 1. */
    FLASH_ACR = ACR_WRHIGHFREQ(IS_H72X ? wait_states : 2) | wait_states;
    WAIT_UNTIL((FLASH_ACR & ACR_LATENCY) == wait_states);

    RCC_PLLCKSELR = PLL_FROM_HSI | PLL_M(16);
    /* The R output stays on, because it clocks the trace units that OpenOCD writes to when it attaches. */
    RCC_PLLCFGR = PLL_INPUT_4_TO_8_MHZ | PLL_DIVP1EN | PLL_DIVR1EN;
    RCC_PLL1DIVR = PLL_N(mhz * divider / 4) | PLL_P(divider) | PLL_Q(4) | PLL_R(4);
    RCC_CR |= CR_PLL1ON;
    WAIT_UNTIL(RCC_CR & CR_PLL1RDY);

    RCC_D1CFGR = AHB_HALF | APB_HALF << 4;
    RCC_D2CFGR = APB_HALF << 4 | APB_HALF << 8;
    RCC_D3CFGR = APB_HALF << 4;
    RCC_CFGR |= CFGR_SW_PLL1;
    WAIT_UNTIL(CFGR_SWS(RCC_CFGR) == CFGR_SW_PLL1);
}

/* The M7 may read ahead anywhere in normal memory, and can stall if nothing answers. By default that includes the
 * windows of the FMC and QUADSPI, from 0x60000000 to 0x9FFFFFFF. */
static void forbid_speculation(void)
{
    MPU_RNR = 0;
    MPU_RBAR = 0;
    MPU_RASR = RASR_NEVER_EXECUTE | RASR_FULL_ACCESS | RASR_ONLY_EIGHTHS(BIT(3) | BIT(4)) | RASR_4_GIB | RASR_ENABLE;
    MPU_CTRL = MPU_ENABLE | MPU_DEFAULT_ELSEWHERE;
    barrier();
}

/* The caches hold rubbish after a reset. */
static void start_caches(void)
{
    SCB_CSSELR = 0;
    barrier();
    uint32_t sets = (SCB_CCSIDR >> 13 & 0x7FFF) + 1, ways = (SCB_CCSIDR >> 3 & 0x3FF) + 1;
    for (uint32_t set = 0; set < sets; set++)
        for (uint32_t way = 0; way < ways; way++)
            SCB_DCISW = way << 30 | set << 5;
    SCB_ICIALLU = 0;
    barrier();
    SCB_CCR |= CCR_IC | CCR_DC;
    barrier();
}

void chip_start(void)
{
    if (!IS_H72X && revision() < FIRST_FIXED_REVISION)
        AXI_TARG7_FN_MOD = 1; /* ES0392: reads from AXI SRAM may be corrupt unless issued one at a time */
    raise_voltage(!IS_H72X && core_mhz() > 400);
    raise_clock(core_mhz());
    RCC_AHB2ENR |= AHB2_ALL_SRAM;
    (void)RCC_AHB2ENR;
    forbid_speculation();
    start_caches();
}

unsigned chip_caches(void) { return (SCB_CCR & CCR_IC ? CACHE_INSTRUCTIONS : 0) | (SCB_CCR & CCR_DC ? CACHE_DATA : 0); }

uint32_t core_hz(void) { return core_mhz() * 1000000u; }
