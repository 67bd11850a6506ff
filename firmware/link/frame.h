/* Frames on a serial line: a header, a payload and their CRC-32, between SLIP delimiters. See docs/protocol.md. */
#ifndef LINK_FRAME_H
#define LINK_FRAME_H

#include "link/port.h"

/* A generated runner is these sources in one file. It makes this `static`, so that several can be linked together. */
#ifndef INTERNAL
#define INTERNAL
#endif

#define FRAME_VERSION 1
#define FRAME_MAX_PAYLOAD 1024
#define FRAME_END 0xC0

typedef struct {
    uint8_t version;
    uint8_t command;
    uint16_t sequence;
    uint8_t payload[FRAME_MAX_PAYLOAD + 4]; /* word-aligned; the CRC arrives here too */
    uint32_t length;                        /* of the payload */
} frame;

typedef enum { FRAME_INCOMPLETE, FRAME_GOOD, FRAME_DAMAGED } frame_result;

/* Takes in the bytes that are waiting, up to the end of a frame. After FRAME_GOOD, `into` holds that frame until the
 * next call. */
INTERNAL frame_result frame_poll(const nnbake_port *port, frame *into);

INTERNAL void frame_send(const nnbake_port *port, uint8_t status, uint16_t sequence, const void *payload,
                         size_t length);

#endif
