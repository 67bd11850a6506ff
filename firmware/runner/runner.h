/* The runner: runs its models on the host's behalf. It needs no chip. See docs/protocol.md.
 *
 * These sources and the link's are never compiled where they lie: nnbake joins them into one file, NAME_runner.c,
 * after a table of the models. No name in them may end as a model's functions do, in _run or _input for example.
 */
#ifndef RUNNER_RUNNER_H
#define RUNNER_RUNNER_H

#include "link/link.h"
#include "runner/hooks.h"

enum {
    RUNNER_DESCRIBE = 0x10,
    RUNNER_RESET,
    RUNNER_WRITE,
    RUNNER_READ,
    RUNNER_RUN,
    RUNNER_OBSERVE,
    RUNNER_CONTINUE,
    RUNNER_PLATFORM
};

typedef void runner_observer(void *context, unsigned step, unsigned offset, const void *data, unsigned bytes);

typedef struct {
    void (*reset)(void *arena);
    void *(*input)(void *arena, int index);
    const void *(*output)(void *arena, int index);
    void (*run)(void *arena);
    void (*run_observed)(void *arena, runner_observer *observe, void *context);
    uint32_t inputs, outputs;
    const uint32_t *bytes; /* of each input, then of each output */
} runner_model;

typedef struct {
    const runner_model *models;
    uint32_t model_count;
    const uint8_t *description;
    uint32_t description_bytes;
    uint8_t id[8]; /* a digest of the description */
    const nnbake_port *port;
    const nnbake_hooks *hooks;
} runner_setup;

/* commands.c: carries out a request, if one has come. */
INTERNAL void runner_poll(const runner_setup *setup);

/* observe.c: runs the model and reports each kernel call, over as many replies as it takes.
 * If the host turns to something else meanwhile, returns that request, still unanswered. */
INTERNAL const link_request *runner_observe(const runner_setup *setup, const runner_model *model, bool with_data);

/* platform.c: writes what is known of the timer, the core and the compiler, and returns its length. */
INTERNAL size_t runner_platform(const nnbake_port *port, uint8_t *payload);

static inline uint32_t runner_ticks(const nnbake_port *port) { return port->ticks ? port->ticks() : 0; }

#endif
