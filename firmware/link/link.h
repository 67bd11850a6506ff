/* Requests from the host, each carried out at most once. See docs/protocol.md.
 *
 * Damaged, repeated and out-of-order requests never reach the application, and nor does HELLO.
 */
#ifndef LINK_LINK_H
#define LINK_LINK_H

#include "link/frame.h"

#define LINK_MAX_PAYLOAD FRAME_MAX_PAYLOAD
#define LINK_HELLO 0x01 /* the runner's commands start at 0x10, other applications' at 0x20 */

typedef enum {
    LINK_OK = 0x80,
    LINK_REFUSED, /* an unknown command, or bad arguments */
    LINK_DAMAGED,
    LINK_NO_SESSION,
    LINK_FAULT,
} link_status;

typedef frame link_request;

/* A new request, valid until the next call, or NULL. Each needs one link_reply() before the next call. */
INTERNAL const link_request *link_poll(void);

/* The reply's LINK_MAX_PAYLOAD bytes, word-aligned. Write to them only between a request and its reply: a reply may
 * have to be sent again. */
INTERNAL uint8_t *link_payload(void);
INTERNAL void link_reply(link_status status, size_t length);

/* Ends the session, as a reset would. */
INTERNAL void link_hang_up(void);

/* Whoever uses the link defines these two: its line, and the answer to HELLO, which starts as zeros. */
INTERNAL const nnbake_port *link_port(void);
INTERNAL void link_identify(nnbake_chip *chip);

#endif
