/* What a board may give to a runner besides its port. Any number of runners share these types. */
#ifndef NNBAKE_HOOKS_H
#define NNBAKE_HOOKS_H

#include <stdbool.h>

#include "link/port.h"

#define NNBAKE_STACK_UNKNOWN 0xFFFFFFFFu

typedef struct {
    uint64_t ticks;
    uint32_t stack; /* peak bytes, or NNBAKE_STACK_UNKNOWN */
} nnbake_measurement;

/* Each function may be NULL. */
typedef struct {
    /* The model's arena, which nothing else may use while a host is connected. */
    void *arena;

    /* Fills in what it knows, whenever a host connects. */
    void (*identify)(nnbake_chip *chip);

    /* Is called over and over while the runner waits for the host in the middle of a run. It may feed a watchdog, or
     * sleep until a byte comes. */
    void (*idle)(void);

    /* Is told when the model gets the processor in a run that reports its layers, and when it gives it back. */
    void (*working)(bool on);

    /* Calls run(arena) in place of the runner, to measure its stack too, or its ticks past 32 bits. */
    nnbake_measurement (*measure)(void (*run)(void *arena), void *arena);
} nnbake_hooks;

#endif
