#include "apps/activity/sampler.h"

#include <string.h>

#include "activity.h"
#include "apps/activity/resampler.h"
#include "drivers/lsm6dsl.h"
#include "drivers/max30102.h"
#include "hal/chip.h"

#define TICK_HZ 50 /* at 400 Hz, the MAX30102's FIFO lasts for four ticks */
#define START_TICKS TICK_HZ

static int16_t queue[ACTIVITY_QUEUE][NET_FRONTEND_CHANNELS];
static volatile uint32_t queued, taken, ticks;
static const char *volatile problem;
static bool flowing;
static uint32_t owed; /* the samples that are due, in units of 1 / (1000 * TICK_HZ) */

/* What the rest of this file knows of a sensor. */
typedef struct {
    i2c_device device;
    bool (*start)(const i2c_device *device);
    bool (*drain)(const i2c_device *device, resampler *stream);
    unsigned width, hz;
    struct {
        unsigned channel; /* of the model */
        int32_t gain;     /* the model's counts in one of the sensor's, with 16 fractional bits */
    } values[ACTIVITY_WIDEST_SENSOR];
    const char *missing, *broken;
} sensor;

#ifdef ACTIVITY_MOTION_HZ
static bool start_motion(const i2c_device *device)
{
    return lsm6dsl_start(device, ACTIVITY_MOTION_HZ, ACTIVITY_MOTION_G, ACTIVITY_MOTION_DPS);
}

static bool drain_motion(const i2c_device *device, resampler *stream)
{
    int16_t values[LSM6DSL_MAX_VALUES];
    int count = lsm6dsl_read(device, ACTIVITY_MOTION_WIDTH, values);
    return count >= 0 && resampler_put(stream, values, count);
}
#endif

#ifdef ACTIVITY_PPG_HZ
static bool start_ppg(const i2c_device *device) { return max30102_start(device, ACTIVITY_PPG_HZ); }

static bool drain_ppg(const i2c_device *device, resampler *stream)
{
    int16_t samples[MAX30102_MAX_READ];
    int count = max30102_read(device, samples);
    return count >= 0 && resampler_put(stream, samples, count);
}
#endif

/* The PPG starts last, as its FIFO is the first to fill. */
static const sensor sensors[] = {
#ifdef ACTIVITY_MOTION_HZ
    {I2C_DEVICE(BOARD_ACCELEROMETER, I2C_400_KHZ), start_motion, drain_motion, ACTIVITY_MOTION_WIDTH, ACTIVITY_MOTION_HZ,
     {ACTIVITY_MOTION_VALUES}, "no " ACTIVITY_MOTION " answers", "lost the samples of the " ACTIVITY_MOTION},
#endif
#ifdef ACTIVITY_PPG_HZ
    {I2C_DEVICE(BOARD_PPG, I2C_400_KHZ), start_ppg, drain_ppg, ACTIVITY_PPG_WIDTH, ACTIVITY_PPG_HZ, {ACTIVITY_PPG_VALUES},
     "no " ACTIVITY_PPG " answers", "lost the samples of the " ACTIVITY_PPG},
#endif
};

#define SENSORS (sizeof sensors / sizeof *sensors)

static resampler streams[SENSORS];

void sampler_start(void)
{
    tick_stop();
    queued = taken = ticks = owed = 0;
    flowing = false;
    problem = NULL;
    for (unsigned n = 0; n < SENSORS && !problem; n++) {
        resampler_reset(&streams[n], sensors[n].width, sensors[n].hz);
        if (!sensors[n].start(&sensors[n].device))
            problem = sensors[n].missing;
    }
    tick_start(core_hz() / TICK_HZ);
}

void sampler_stop(void) { tick_stop(); }

static int16_t converted(int16_t counts, int32_t gain)
{
    int64_t value = ((int64_t)counts * gain + (1 << 15)) >> 16;
    return (int16_t)(value > INT16_MAX ? INT16_MAX : value < INT16_MIN ? INT16_MIN : value);
}

static const char *queue_sample(void)
{
    if (queued - taken == ACTIVITY_QUEUE)
        return "the model is too slow for its hop, and samples were lost";
    for (unsigned n = 0; n < SENSORS; n++) {
        int16_t counts[ACTIVITY_WIDEST_SENSOR], *sample = queue[queued % ACTIVITY_QUEUE];
        if (!resampler_get(&streams[n], counts))
            return sensors[n].broken;
        for (unsigned place = 0; place < sensors[n].width; place++)
            sample[sensors[n].values[place].channel] = converted(counts[place], sensors[n].values[place].gain);
    }
    queued++;
    return NULL;
}

/* The stream begins once every sensor has its reserve, and from the same moment for all. */
static const char *await_reserves(void)
{
    flowing = true;
    for (unsigned n = 0; n < SENSORS; n++)
        if (resampler_ready(&streams[n]))
            resampler_begin(&streams[n]);
        else if (ticks < START_TICKS)
            flowing = false;
        else
            return sensors[n].broken;
    return NULL;
}

static const char *collect(void)
{
    for (unsigned n = 0; n < SENSORS; n++)
        if (!sensors[n].drain(&sensors[n].device, &streams[n]))
            return sensors[n].broken;
    const char *failure = flowing ? NULL : await_reserves();
    if (!flowing)
        return failure;
    for (unsigned n = 0; n < SENSORS; n++)
        resampler_steer(&streams[n], ACTIVITY_MILLIHERTZ);
    for (owed += ACTIVITY_MILLIHERTZ; owed >= 1000 * TICK_HZ && !failure; owed -= 1000 * TICK_HZ)
        failure = queue_sample();
    return failure;
}

void tick_handler(void)
{
    ticks++;
    if (!problem)
        problem = collect();
}

const char *sampler_problem(void) { return problem; }

uint32_t sampler_milliseconds(void) { return ticks * (1000 / TICK_HZ); }

bool sampler_pending(void) { return queued != taken; }

bool sampler_read(int16_t *sample)
{
    if (!sampler_pending())
        return false;
    barrier(); /* the copy must stay between the test and the release of its slot */
    memcpy(sample, queue[taken % ACTIVITY_QUEUE], sizeof *queue);
    barrier();
    taken++;
    return true;
}
