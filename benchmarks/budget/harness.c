/* What program.py calls, function by function, with no start-up code. */
#include "net.h"

uint64_t arena[NET_ARENA_SIZE / 8];
uint32_t input_offsets[NET_INPUT_COUNT], output_offsets[NET_OUTPUT_COUNT];

void start(void) {
    net_reset(arena);
    for (int i = 0; i < NET_INPUT_COUNT; i++) input_offsets[i] = (char *)net_input(arena, i) - (char *)arena;
    for (int i = 0; i < NET_OUTPUT_COUNT; i++) output_offsets[i] = (const char *)net_output(arena, i) - (char *)arena;
}

void run(void) { net_run(arena); }

#ifdef NNBAKE_OBSERVE
#define CYCLES (*(volatile uint32_t *)CLOCK)

uint32_t step_cycles[STEPS];

static void charge(void *context, unsigned step, unsigned offset, const void *data, unsigned bytes) {
    step_cycles[step] += CYCLES - *(uint32_t *)context;
    *(uint32_t *)context = CYCLES;
}

void run_steps(void) {
    uint32_t since = CYCLES;
    net_run_observed(arena, charge, &since);
}
#endif
