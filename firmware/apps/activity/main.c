/* Classifies what the wearer is doing, from the board's sensors or from a recording sent over the link.
 * activity.h is generated, with the model as "net".
 */
#include <string.h>

#include "activity.h"
#include "apps/activity/sampler.h"
#include "hal/chip.h"
#include "hal/print.h"
#include "hal/uart.h"
#include "link/link.h"

enum {
    REPLAY = 0x20, /* leave the sensors, and begin a recording */
    SAMPLES,       /* at most a hop of them. If they complete a window, the reply is a `verdict` */
    LIVE,          /* go back to the sensors */
};

#define RETRY_MILLISECONDS 2000

static net_frontend front_end;
static struct {
    uint32_t front_end_cycles, model_cycles; /* both count all the work since the last window */
    int8_t scores[ACTIVITY_CLASSES];
} verdict;
static uint32_t all_cycles, model_cycles; /* since the last window */
static uint32_t windows;
static bool live;

static void begin(void)
{
    net_frontend_reset(&front_end);
    net_reset(arena);
    all_cycles = model_cycles = windows = 0;
}

/* The verdict's scores become the rounded means of the latest windows', so that one odd window does not change it. */
static void smooth(const int8_t *scores)
{
    static int8_t latest[ACTIVITY_SMOOTH][ACTIVITY_CLASSES];
    memcpy(latest[windows % ACTIVITY_SMOOTH], scores, sizeof *latest);
    unsigned count = windows < ACTIVITY_SMOOTH ? windows + 1 : ACTIVITY_SMOOTH;
    for (unsigned n = 0; n < ACTIVITY_CLASSES; n++) {
        unsigned sum = count / 2;
        for (unsigned window = 0; window < count; window++)
            sum += latest[window][n] - INT8_MIN;
        verdict.scores[n] = (int8_t)((int)(sum / count) + INT8_MIN);
    }
}

/* Gives the model what the last sample has brought, and returns the cycles that the model itself took. */
#ifdef NET_HOP
static uint32_t run_model(bool window_is_complete)
{
    int8_t row[NET_ROW_SIZE];
    (void)window_is_complete; /* The model counts its rows, and is done with the same sample. */
    if (!net_frontend_row(&front_end, row))
        return 0;
    uint32_t start = cycles_now();
    net_push(arena, row);
    return cycles_now() - start;
}
#else
static uint32_t run_model(bool window_is_complete)
{
    if (!window_is_complete)
        return 0;
    net_frontend_window(&front_end, net_input(arena, 0));
    uint32_t start = cycles_now();
    net_run(arena);
    return cycles_now() - start;
}
#endif

/* True if the sample completed a window, whose verdict is then new. */
static bool feed(const int16_t *sample)
{
    uint32_t start = cycles_now();
    bool complete = net_frontend_push(&front_end, sample);
    model_cycles += run_model(complete);
    all_cycles += cycles_now() - start;
    if (!complete)
        return false;

    verdict.model_cycles = model_cycles;
    verdict.front_end_cycles = all_cycles - model_cycles;
    smooth(net_output(arena, 0));
    all_cycles = model_cycles = 0;
    windows++;
    return true;
}

#ifdef ACTIVITY_NO_SENSORS
static void go_live(void) { print("replay only: " ACTIVITY_NO_SENSORS "\n"); }
static void leave_sensors(void) {}
static void follow_sensors(void) {}
static bool sensors_pending(void) { return false; }
#else
static bool reported;

static void go_live(void)
{
    begin();
    sampler_start();
    live = true;
    reported = false;
}

static void leave_sensors(void) { sampler_stop(); }

/* As "12 s: walk 97%", where the time is that of the window's end. */
static void print_verdict(void)
{
    static const char *const names[] = {ACTIVITY_CLASS_NAMES};
    unsigned best = 0;
    for (unsigned n = 1; n < ACTIVITY_CLASSES; n++)
        if (verdict.scores[n] > verdict.scores[best])
            best = n;
    uint64_t samples = NET_FRONTEND_WINDOW + (windows - 1ull) * NET_FRONTEND_HOP;
    print_int((int32_t)(samples * 1000 / ACTIVITY_MILLIHERTZ));
    print(" s: ");
    print(names[best]);
    print(" ");
    int probability = verdict.scores[best] - INT8_MIN; /* in 256ths, as an int8 softmax gives it */
    print_int((probability * 100 + 128) / 256);
    print("%\n");
}

/* A window never spans a gap: after any problem, the stream starts afresh. */
static void follow_sensors(void)
{
    int16_t sample[NET_FRONTEND_CHANNELS];
    if (sampler_read(sample)) {
        if (feed(sample))
            print_verdict();
    } else if (sampler_problem() && !reported) {
        print("error: ");
        print(sampler_problem());
        print("\n");
        reported = true;
    } else if (reported && sampler_milliseconds() >= RETRY_MILLISECONDS)
        go_live();
}

static bool sensors_pending(void) { return sampler_pending(); }
#endif

static void replay(const link_request *request)
{
    int16_t sample[NET_FRONTEND_CHANNELS];
    if (live || request->length % sizeof sample || request->length / sizeof sample > NET_FRONTEND_HOP) {
        link_reply(LINK_REFUSED, 0);
        return;
    }
    size_t length = 0;
    for (size_t offset = 0; offset < request->length; offset += sizeof sample) {
        memcpy(sample, request->payload + offset, sizeof sample);
        if (feed(sample)) {
            length = sizeof verdict;
            memcpy(link_payload(), &verdict, length);
        }
    }
    link_reply(LINK_OK, length);
}

static void serve(const link_request *request)
{
    switch (request->command) {
    case REPLAY:
        leave_sensors();
        live = false;
        begin();
        link_reply(LINK_OK, 0);
        break;
    case SAMPLES:
        replay(request);
        break;
    case LIVE:
        link_reply(LINK_OK, 0);
        go_live();
        break;
    default:
        link_reply(LINK_REFUSED, 0);
    }
}

int main(void)
{
    allow_debug_in_sleep();
    begin();
    go_live();
    for (;;) {
        const link_request *request = link_poll();
        if (request)
            serve(request);
        if (live)
            follow_sensors();
        SLEEP_UNLESS(uart_pending() || (live && sensors_pending()));
    }
}
