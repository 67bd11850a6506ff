#include "link/link.h"

#include <stdbool.h>
#include <string.h>

static frame received;
static bool greeted; /* false after a reset, which is how the host learns of one */
static struct {
    uint16_t sequence;
    uint8_t status;
    size_t length;
    uint32_t payload[LINK_MAX_PAYLOAD / sizeof(uint32_t)];
} reply;

uint8_t *link_payload(void) { return (uint8_t *)reply.payload; }

void link_hang_up(void) { greeted = false; }

static void send_reply(void) { frame_send(link_port(), reply.status, reply.sequence, reply.payload, reply.length); }

static void send_status(link_status status, uint16_t sequence)
{
    frame_send(link_port(), (uint8_t)status, sequence, NULL, 0);
}

void link_reply(link_status status, size_t length)
{
    reply.status = (uint8_t)status;
    reply.length = length;
    send_reply();
}

static void greet(void)
{
    nnbake_chip chip;
    memset(&chip, 0, sizeof chip);
    link_identify(&chip);
    memcpy(reply.payload, &chip, sizeof chip);
    greeted = true;
    reply.sequence = received.sequence;
    link_reply(LINK_OK, sizeof chip);
}

/* Answers the request here, unless it is a new one for the application. */
static bool is_new_work(void)
{
    if (received.version != FRAME_VERSION)
        send_status(LINK_REFUSED, received.sequence);
    else if (received.command == LINK_HELLO)
        greet();
    else if (greeted && received.sequence == reply.sequence)
        send_reply();
    else if (greeted && received.sequence == (uint16_t)(reply.sequence + 1)) {
        reply.sequence = received.sequence;
        return true;
    } else
        send_status(LINK_NO_SESSION, received.sequence);
    return false;
}

const link_request *link_poll(void)
{
    for (frame_result result; (result = frame_poll(link_port(), &received)) != FRAME_INCOMPLETE;) {
        if (result == FRAME_DAMAGED)
            send_status(LINK_DAMAGED, reply.sequence);
        else if (is_new_work())
            return &received;
    }
    return NULL;
}
