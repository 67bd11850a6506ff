#include "apps/activity/resampler.h"

#define ONE 65536u /* one sample, in the fixed point of positions */

static uint32_t in_hand(const resampler *stream) { return stream->written - stream->position; }

/* A tenth of a second, and three samples more for interpolating. */
static uint32_t reserve(const resampler *stream) { return stream->hz * ONE / 10 + 3 * ONE; }

static int16_t *slot(resampler *stream, uint32_t position) { return stream->ring[position / ONE % RESAMPLER_SIZE]; }

void resampler_reset(resampler *stream, unsigned width, unsigned hz)
{
    stream->width = width;
    stream->hz = hz;
    stream->written = stream->position = 0;
}

bool resampler_put(resampler *stream, const int16_t *samples, unsigned count)
{
    if (in_hand(stream) + count * ONE > (RESAMPLER_SIZE - 1) * ONE)
        return false;
    for (; count; count--, stream->written += ONE)
        for (unsigned channel = 0; channel < stream->width; channel++)
            slot(stream, stream->written)[channel] = *samples++;
    return true;
}

bool resampler_ready(const resampler *stream) { return in_hand(stream) >= reserve(stream); }

void resampler_begin(resampler *stream) { stream->position = stream->written - reserve(stream); }

void resampler_steer(resampler *stream, uint32_t output_millihertz)
{
    /* Read faster by whatever exceeds the reserve, or slower by what it lacks, so as to even it out in a second. */
    uint32_t per_second = stream->hz * ONE + in_hand(stream) - reserve(stream);
    stream->step = (uint32_t)(per_second * 1000ull / output_millihertz);
}

bool resampler_get(resampler *stream, int16_t *sample)
{
    if (in_hand(stream) <= ONE + stream->step)
        return false;
    const int16_t *before = slot(stream, stream->position), *after = slot(stream, stream->position + ONE);
    int32_t fraction = stream->position % ONE / 2; /* 15 bits, so that the product fits */
    for (unsigned channel = 0; channel < stream->width; channel++)
        sample[channel] = (int16_t)(before[channel] + ((after[channel] - before[channel]) * fraction >> 15));
    stream->position += stream->step;
    return true;
}
