/* The runner's hooks for an STM32: what DWT, SysTick and the linker script add to the portable runner. */
#ifndef APPS_RUNNER_MEASURE_H
#define APPS_RUNNER_MEASURE_H

#include "runner/hooks.h"

nnbake_measurement measure_run(void (*run)(void *arena), void *arena);
void heartbeat(bool on);

#endif
