/* The cage monitor. It classifies the frames that the host sends and, on a board with a camera, one a second. */
#include <string.h>

#include "apps/cage/camera.h"
#include "apps/cage/frame_store.h"
#include "hal/chip.h"
#include "hal/uart.h"
#include "link/link.h"

/* See docs/cage.md. */
enum { CAGE_BEGIN = 0x20, CAGE_WRITE_ROW, CAGE_CLASSIFY, CAGE_CAPTURE, CAGE_READ_ROW };

static unsigned rows; /* how many of the current frame the store holds */
static cascade_result result;

static void classify(void)
{
    cascade_run(&result);
    cascade_print(&result);
    rows = 0; /* each frame is classified once */
}

static void reply(const void *data, size_t length)
{
    memcpy(link_payload(), data, length);
    link_reply(LINK_OK, length);
}

#ifdef BOARD_CAMERA

static bool capture(void)
{
    rows = camera_capture(whole_frame[0], sizeof whole_frame) ? FRAME_HEIGHT : 0;
    return rows != 0;
}

static bool serve_camera(const link_request *request)
{
    uint32_t y;
    memcpy(&y, request->payload, sizeof y);
    if (request->command == CAGE_CAPTURE && capture())
        link_reply(LINK_OK, 0);
    else if (request->command == CAGE_READ_ROW && request->length == sizeof y && y < rows)
        reply(whole_frame[y], FRAME_WIDTH);
    else
        return false;
    return true;
}

static void follow_camera(void)
{
    if (camera_is_due() && capture())
        classify();
}

#else

#define serve_camera(request) false
#define follow_camera() ((void)0)
#define camera_start() ((void)0)
#define camera_postpone() ((void)0)

#endif

static void serve(const link_request *request)
{
    if (request->command == CAGE_BEGIN) {
        rows = 0;
        link_reply(LINK_OK, 0);
    } else if (request->command == CAGE_WRITE_ROW && request->length == FRAME_WIDTH && rows < FRAME_HEIGHT) {
        frame_store_row(rows++, request->payload);
        link_reply(LINK_OK, 0);
    } else if (request->command == CAGE_CLASSIFY && rows == FRAME_HEIGHT) {
        classify();
        reply(&result, offsetof(cascade_result, scores) + result.score_count);
    } else if (!serve_camera(request))
        link_reply(LINK_REFUSED, 0);
}

int main(void)
{
    allow_debug_in_sleep();
    camera_start();
    for (;;) {
        for (const link_request *request = link_poll(); request; request = link_poll()) {
            serve(request);
            camera_postpone();
        }
        follow_camera();
        uart_wait();
    }
}
