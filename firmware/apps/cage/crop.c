#include "apps/cage/crop.h"

#include <string.h>

typedef struct {
    unsigned start, length;
} block;

/* The old pixels under new pixel `index`, along one axis. Enlarging makes blocks of one pixel that repeat. */
static inline block block_of(unsigned index, unsigned old_count, unsigned new_count)
{
    unsigned start = index * old_count / new_count, end = (index + 1) * old_count / new_count;
    return (block){start, end > start ? end - start : 1};
}

static void clear_sums(cropper *self) { memset(self->sums, 0, self->region->columns * sizeof *self->sums); }

void crop_begin(cropper *self, const crop_region *region, uint32_t *sums, uint8_t *result)
{
    *self = (cropper){region, sums, result, 0, NULL};
    clear_sums(self);
}

static void add_row(cropper *self, const uint8_t *pixels)
{
    unsigned width = self->region->width, columns = self->region->columns;
    for (unsigned column = 0; column < columns; column++) {
        block across = block_of(column, width, columns);
        uint32_t sum = self->sums[column];
        for (unsigned x = 0; x < across.length; x++)
            sum += pixels[across.start + x];
        self->sums[column] = sum;
    }
}

static void write_means(cropper *self, unsigned rows_added)
{
    unsigned width = self->region->width, columns = self->region->columns;
    uint8_t *row = self->result + (self->take_row ? 0 : self->rows_done * columns);
    for (unsigned column = 0; column < columns; column++) {
        uint32_t count = rows_added * block_of(column, width, columns).length;
        row[column] = (uint8_t)((self->sums[column] + count / 2) / count);
    }
    self->rows_done++;
    if (self->take_row)
        self->take_row(self);
}

void crop_row(cropper *self, unsigned y, const uint8_t *pixels)
{
    const crop_region *region = self->region;
    if (y < region->y || self->rows_done == region->rows)
        return;
    add_row(self, pixels + region->x);

    unsigned done_before = self->rows_done;
    while (self->rows_done < region->rows) {
        block down = block_of(self->rows_done, region->height, region->rows);
        if (region->y + down.start + down.length != y + 1)
            break;
        write_means(self, down.length);
    }
    if (self->rows_done != done_before)
        clear_sums(self);
}
