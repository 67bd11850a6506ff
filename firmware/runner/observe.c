/* Layer outputs go to the host as they are made, a frame at a time, so they need no RAM of their own.
 * The model waits inside its observer while the host collects a full frame. */
#include <string.h>

#include "runner/runner.h"

/* A host that has gone away must not keep the firmware from its main loop for ever. */
#define PATIENCE_SECONDS 20
#define POLLS_BETWEEN_LOOKS 0x10000u /* at the timer */

/* A reply is a word that says whether more will follow, then records, each followed by its data. */
typedef struct {
    uint16_t step, bytes;
    uint32_t offset, ticks;
} record;

typedef struct {
    const runner_setup *setup;
    bool with_data;
    bool abandoned;   /* The host wants no more records. */
    uint32_t filled;  /* bytes of the reply */
    uint32_t resumed; /* when the model last got the processor back */
    const link_request *interruption;
} observation;

static void set_working(const observation *self, bool on)
{
    if (self->setup->hooks->working)
        self->setup->hooks->working(on);
}

/* Returns NULL if the host stays silent, which takes a timer to notice. */
static const link_request *await_request(const runner_setup *setup)
{
    const nnbake_port *port = setup->port;
    uint32_t second_began = runner_ticks(port);
    for (uint32_t polls = 1, seconds = 0; seconds < PATIENCE_SECONDS; polls++) {
        const link_request *request = link_poll();
        if (request)
            return request;
        if (setup->hooks->idle)
            setup->hooks->idle();
        bool look = port->ticks_per_second && polls % POLLS_BETWEEN_LOOKS == 0;
        if (look && runner_ticks(port) - second_began >= port->ticks_per_second) {
            second_began = runner_ticks(port);
            seconds++;
        }
    }
    link_hang_up();
    return NULL;
}

static void send_records(observation *self, uint32_t more)
{
    set_working(self, false);
    memcpy(link_payload(), &more, sizeof more);
    link_reply(LINK_OK, self->filled);
    self->filled = sizeof more;
}

static bool make_room(observation *self)
{
    if (!self->abandoned && self->filled + sizeof(record) >= LINK_MAX_PAYLOAD) {
        send_records(self, true);
        const link_request *request = await_request(self->setup);
        if (!request || request->command != RUNNER_CONTINUE) {
            self->abandoned = true;
            self->interruption = request;
        }
        set_working(self, true);
    }
    return !self->abandoned;
}

static void observe(void *context, unsigned step, unsigned offset, const void *data, unsigned bytes)
{
    observation *self = (observation *)context;
    record next = {(uint16_t)step, 0, offset, runner_ticks(self->setup->port) - self->resumed};
    uint32_t left = self->with_data ? bytes : 0;
    while (make_room(self)) {
        uint8_t *free_space = link_payload() + self->filled;
        uint32_t room = LINK_MAX_PAYLOAD - self->filled - (uint32_t)sizeof next;
        next.bytes = (uint16_t)(left < room ? left : room);
        memcpy(free_space, &next, sizeof next);
        if (next.bytes)
            memcpy(free_space + sizeof next, (const uint8_t *)data + (bytes - left), next.bytes);
        self->filled += (uint32_t)sizeof next + next.bytes;
        left -= next.bytes;
        if (!left)
            break;
        next.offset += next.bytes;
        next.ticks = 0;
    }
    self->resumed = runner_ticks(self->setup->port);
}

const link_request *runner_observe(const runner_setup *setup, const runner_model *model, bool with_data)
{
    observation self = {setup, with_data, false, sizeof(uint32_t), 0, NULL};
    set_working(&self, true);
    self.resumed = runner_ticks(setup->port);
    model->run_observed(setup->hooks->arena, observe, &self);
    if (self.abandoned)
        set_working(&self, false);
    else
        send_records(&self, false);
    return self.interruption;
}
