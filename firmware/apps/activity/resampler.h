/* From a sensor's clock to the model's, by linear interpolation.
 *
 * A sensor's own oscillator may be several percent off its stated rate. So a tenth of a second of samples is kept in
 * hand, and the pace of reading follows how many there are: the output then keeps the chip's time.
 */
#ifndef ACTIVITY_RESAMPLER_H
#define ACTIVITY_RESAMPLER_H

#include <stdbool.h>
#include <stdint.h>

#include "activity.h"

#define RESAMPLER_SIZE 128 /* enough for 416 Hz */

typedef struct {
    int16_t ring[RESAMPLER_SIZE][ACTIVITY_WIDEST_SENSOR];
    unsigned width, hz;
    uint32_t written, position, step; /* in samples, with 16 fractional bits; the first two wrap */
} resampler;

void resampler_reset(resampler *stream, unsigned width, unsigned hz);

/* `count` samples of `width` values. False if there is no room. */
bool resampler_put(resampler *stream, const int16_t *samples, unsigned count);

/* Whether the reserve has built up. Then resampler_begin() drops anything beyond it. */
bool resampler_ready(const resampler *stream);
void resampler_begin(resampler *stream);

/* Sets the pace for the output rate. Call it after each put. */
void resampler_steer(resampler *stream, uint32_t output_millihertz);

/* The next output sample. False if the sensor has fallen behind. */
bool resampler_get(resampler *stream, int16_t *sample);

#endif
