/* The ART accelerator, which caches flash on the L4 and the F4 alike. */
#ifndef CHIPS_ART_H
#define CHIPS_ART_H

#include "hal/chip.h"

#define ACR_LATENCY 7u
#define ACR_PRFTEN BIT(8)
#define ACR_ICEN BIT(9)
#define ACR_DCEN BIT(10)

/* To be called before the clock speeds up. */
static inline void art_start(void)
{
    FLASH_ACR = ACR_PRFTEN | ACR_ICEN | ACR_DCEN | BOARD_WAIT_STATES;
    WAIT_UNTIL((FLASH_ACR & ACR_LATENCY) == BOARD_WAIT_STATES);
}

static inline unsigned art_caches(void)
{
    uint32_t acr = FLASH_ACR;
    return (acr & ACR_ICEN ? CACHE_INSTRUCTIONS : 0) | (acr & ACR_DCEN ? CACHE_DATA : 0) |
           (acr & ACR_PRFTEN ? CACHE_PREFETCH : 0);
}

#endif
