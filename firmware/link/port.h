/* All that the link and the runner need from a board. Any number of runners share these types. */
#ifndef NNBAKE_PORT_H
#define NNBAKE_PORT_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* Returns the next byte, or -1 if none is waiting. While layers are being fetched it is called in a loop, so bytes
     * must reach it without help from your main loop. */
    int (*read)(void);

    /* Sends or copies all the bytes before it returns. It gets at most 64 at a time. */
    void (*write)(const uint8_t *bytes, size_t count);

    /* Counts up in cycles or microseconds, and wraps at 2^32. It may be NULL, and then nothing is timed. */
    uint32_t (*ticks)(void);
    uint32_t ticks_per_second;
} nnbake_port;

/* What the firmware says of itself. Zero means unknown. */
typedef struct {
    uint8_t build_id[8];
    uint32_t id; /* an STM32's DBGMCU_IDCODE */
    uint32_t clock_hz;
    uint32_t caches; /* those switched on: 1 for instructions, 2 for data and 4 for prefetch */
} nnbake_chip;

#endif
