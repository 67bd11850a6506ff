#include "link/frame.h"

#include <stdbool.h>

#define ESCAPE 0xDB
#define ESCAPED_END 0xDC
#define ESCAPED_ESCAPE 0xDD

/* A host that does not know the size of our receive buffer sends a frame in windows, and waits after each. */
#define CALL 0xF0 /* comes before such a frame, with the logarithm of the window's size added */
#define LAST_CALL (CALL + 8)
#define READY 0x16
#define TAKEN 0x06

/* How long the next byte of such a frame is waited for. The polls end the wait where there is no running timer. */
#define WAITS_A_SECOND 50
#define WAIT_POLLS 0x10000u

#define WRITE_BYTES 64 /* one USB packet */

#define HEADER_BYTES ((uint32_t)offsetof(frame, payload))
#define CRC_BYTES 4
#define MAX_BYTES (HEADER_BYTES + FRAME_MAX_PAYLOAD + CRC_BYTES)

#define CRC_START 0xFFFFFFFFu
#define CRC_RESIDUE 0xDEBB20E3u /* what any message followed by its own CRC leaves */

/* zlib's CRC-32, four bits at a time. */
static uint32_t crc_add(uint32_t crc, uint8_t byte)
{
    static const uint32_t table[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4, 0x4DB26158, 0x5005713C,
        0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C, 0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
    };
    crc ^= byte;
    crc = crc >> 4 ^ table[crc & 15];
    return crc >> 4 ^ table[crc & 15];
}

static struct {
    uint32_t count, crc;
    bool escaping, overflowed;
    uint16_t window, taken; /* The window is 0 unless the host has called. */
} incoming = {0, CRC_START, false, false, 0, 0};

static frame_result end_frame(frame *into)
{
    bool whole = !incoming.overflowed && incoming.count >= HEADER_BYTES + CRC_BYTES && incoming.crc == CRC_RESIDUE;
    frame_result result = whole ? FRAME_GOOD : incoming.count ? FRAME_DAMAGED : FRAME_INCOMPLETE;
    into->length = whole ? incoming.count - HEADER_BYTES - CRC_BYTES : 0;
    incoming.count = 0;
    incoming.crc = CRC_START;
    incoming.escaping = incoming.overflowed = false;
    return result;
}

static frame_result take_byte(frame *into, uint8_t byte)
{
    if (byte == FRAME_END)
        return end_frame(into);
    if (incoming.escaping)
        byte = byte == ESCAPED_END ? FRAME_END : byte == ESCAPED_ESCAPE ? ESCAPE : byte;
    else if (byte == ESCAPE) {
        incoming.escaping = true;
        return FRAME_INCOMPLETE;
    }
    incoming.escaping = false;
    incoming.overflowed = incoming.count >= MAX_BYTES;
    if (!incoming.overflowed) {
        ((uint8_t *)into)[incoming.count++] = byte;
        incoming.crc = crc_add(incoming.crc, byte);
    }
    return FRAME_INCOMPLETE;
}

/* The rest of a called frame is on its way. Staying for it lets even a UART with no buffer keep up. */
static int await_byte(const nnbake_port *port)
{
    int byte = port->read();
    uint32_t start = byte < 0 && port->ticks ? port->ticks() : 0;
    for (uint32_t polls = 0; byte < 0 && polls < WAIT_POLLS; polls++) {
        if (port->ticks && port->ticks() - start > port->ticks_per_second / WAITS_A_SECOND)
            break;
        byte = port->read();
    }
    return byte;
}

static void send_signal(const nnbake_port *port, uint8_t signal)
{
    incoming.taken = 0;
    port->write(&signal, 1);
}

frame_result frame_poll(const nnbake_port *port, frame *into)
{
    for (int byte = port->read(); byte >= 0; byte = incoming.window ? await_byte(port) : port->read()) {
        if (!incoming.count && byte >= CALL && byte <= LAST_CALL) {
            incoming.window = (uint16_t)(1u << (byte - CALL));
            send_signal(port, READY);
            continue;
        }
        frame_result result = take_byte(into, (uint8_t)byte);
        bool ended = result != FRAME_INCOMPLETE;
        if (incoming.window && (ended || (incoming.count && ++incoming.taken == incoming.window)))
            send_signal(port, TAKEN);
        if (ended) {
            incoming.window = 0;
            return result;
        }
    }
    return FRAME_INCOMPLETE;
}

typedef struct {
    const nnbake_port *port;
    uint32_t crc;
    size_t filled;
    uint8_t bytes[WRITE_BYTES];
} outgoing;

static void put_byte(outgoing *out, uint8_t byte)
{
    if (out->filled == WRITE_BYTES) {
        out->port->write(out->bytes, WRITE_BYTES);
        out->filled = 0;
    }
    out->bytes[out->filled++] = byte;
}

static void put_escaped(outgoing *out, const void *data, size_t length)
{
    for (const uint8_t *byte = (const uint8_t *)data; length--; byte++) {
        out->crc = crc_add(out->crc, *byte);
        if (*byte == FRAME_END || *byte == ESCAPE) {
            put_byte(out, ESCAPE);
            put_byte(out, *byte == FRAME_END ? ESCAPED_END : ESCAPED_ESCAPE);
        } else
            put_byte(out, *byte);
    }
}

void frame_send(const nnbake_port *port, uint8_t status, uint16_t sequence, const void *payload, size_t length)
{
    const uint8_t header[] = {FRAME_VERSION, status, (uint8_t)sequence, (uint8_t)(sequence >> 8)};
    outgoing out;
    out.port = port;
    out.crc = CRC_START;
    out.filled = 0;
    put_byte(&out, FRAME_END);
    put_escaped(&out, header, sizeof header);
    put_escaped(&out, payload, length);
    uint32_t crc = ~out.crc;
    put_escaped(&out, &crc, sizeof crc);
    put_byte(&out, FRAME_END);
    port->write(out.bytes, out.filled);
}
