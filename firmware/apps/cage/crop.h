/* Cuts a region out of a frame and scales it, a row at a time. The bytes equal those of nnbake/data/pixels.py. */
#ifndef CAGE_CROP_H
#define CAGE_CROP_H

#include <stdint.h>

typedef struct {
    uint16_t x, y, width, height; /* in the frame */
    uint16_t columns, rows;       /* of the result */
} crop_region;

typedef struct cropper {
    const crop_region *region;
    uint32_t *sums; /* one for each column of the result */
    uint8_t *result;
    unsigned rows_done;
    void (*take_row)(const struct cropper *self); /* if set, `result` holds one row, and this is called for each */
} cropper;

void crop_begin(cropper *self, const crop_region *region, uint32_t *sums, uint8_t *result);

/* Takes row y of the frame. Rows come in order; those outside the region may be left out. */
void crop_row(cropper *self, unsigned y, const uint8_t *pixels);

#endif
