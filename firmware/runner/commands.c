#include <string.h>

#include "runner/runner.h"

/* Every request starts with these two words. */
typedef struct {
    uint32_t index, offset;
} arguments;

static const runner_setup *serving;  /* during runner_poll() */
static const runner_model *selected; /* the model that owns the arena */

const nnbake_port *link_port(void) { return serving->port; }

void link_identify(nnbake_chip *chip)
{
    memcpy(chip->build_id, serving->id, sizeof chip->build_id);
    if (serving->hooks->identify)
        serving->hooks->identify(chip);
}

static void refuse(void) { link_reply(LINK_REFUSED, 0); }

/* Replies with as much of `data`, from `offset` on, as a frame holds. */
static void send_part(const void *data, uint32_t bytes, uint32_t offset)
{
    if (offset > bytes) {
        refuse();
        return;
    }
    uint32_t length = bytes - offset < LINK_MAX_PAYLOAD ? bytes - offset : LINK_MAX_PAYLOAD;
    memcpy(link_payload(), (const uint8_t *)data + offset, length);
    link_reply(LINK_OK, length);
}

static void store_part(void *arena, arguments at, const uint8_t *data, uint32_t length)
{
    uint32_t bytes = selected->bytes[at.index];
    if (at.offset > bytes || length > bytes - at.offset) {
        refuse();
        return;
    }
    memcpy((uint8_t *)selected->input(arena, (int)at.index) + at.offset, data, length);
    link_reply(LINK_OK, 0);
}

static nnbake_measurement measure_by_port(void (*run)(void *arena), void *arena)
{
    nnbake_measurement measured;
    uint32_t start = runner_ticks(serving->port);
    run(arena);
    measured.ticks = (uint32_t)(runner_ticks(serving->port) - start);
    measured.stack = NNBAKE_STACK_UNKNOWN;
    return measured;
}

static void run_and_measure(const nnbake_hooks *hooks)
{
    nnbake_measurement measured = (hooks->measure ? hooks->measure : measure_by_port)(selected->run, hooks->arena);
    memcpy(link_payload(), &measured.ticks, sizeof measured.ticks);
    memcpy(link_payload() + sizeof measured.ticks, &measured.stack, sizeof measured.stack);
    link_reply(LINK_OK, sizeof measured.ticks + sizeof measured.stack);
}

/* Returns the request that interrupted this one, if any. */
static const link_request *carry_out(const link_request *request)
{
    void *arena = serving->hooks->arena;
    arguments at;
    memcpy(&at, request->payload, sizeof at);
    int command = request->length >= sizeof at ? request->command : 0;

    if (command == RUNNER_DESCRIBE)
        send_part(serving->description, serving->description_bytes, at.offset);
    else if (command == RUNNER_PLATFORM)
        link_reply(LINK_OK, runner_platform(serving->port, link_payload()));
    else if (command == RUNNER_RESET && at.index < serving->model_count) {
        selected = &serving->models[at.index];
        selected->reset(arena);
        link_reply(LINK_OK, 0);
    } else if (!selected)
        refuse();
    else if (command == RUNNER_WRITE && at.index < selected->inputs)
        store_part(arena, at, request->payload + sizeof at, request->length - (uint32_t)sizeof at);
    else if (command == RUNNER_READ && at.index < selected->outputs)
        send_part(selected->output(arena, (int)at.index), selected->bytes[selected->inputs + at.index], at.offset);
    else if (command == RUNNER_RUN)
        run_and_measure(serving->hooks);
    else if (command == RUNNER_OBSERVE)
        return runner_observe(serving, selected, at.index != 0);
    else
        refuse();
    return NULL;
}

void runner_poll(const runner_setup *setup)
{
    serving = setup;
    for (const link_request *request = link_poll(); request;)
        request = carry_out(request);
    serving = NULL;
}
