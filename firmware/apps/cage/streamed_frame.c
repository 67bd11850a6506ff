/* Crops rows as they arrive and pushes them into the networks, so neither the frame nor a crop is ever stored.
 *
 * The networks work side by side, each in its own part of the arena, and are done when the last row has come.
 */
#include "apps/cage/frame_store.h"
#include "hal/core.h"

static cropper crops[CASCADE_STAGES];
static uint32_t cycles;

static void push_row(const cropper *crop)
{
    const cascade_stage *stage = &cascade_stages[crop - crops];
    uint32_t start = cycles_now();
    /* This is one push, unless the picture is a single line, whose network takes a pixel at a time. */
    for (unsigned at = 0; at < stage->region.columns; at += stage->row_bytes)
        stage->push(arena + stage->arena_at, crop->result + at);
    cycles += cycles_now() - start;
}

static void begin_frame(void)
{
    static uint32_t sums[CASCADE_COLUMNS];
    static uint8_t rows[CASCADE_COLUMNS];
    for (unsigned n = 0, column = 0; n < CASCADE_STAGES; n++) {
        const cascade_stage *stage = &cascade_stages[n];
        stage->reset(arena + stage->arena_at);
        crop_begin(&crops[n], &stage->region, sums + column, rows + column);
        crops[n].take_row = push_row;
        column += stage->region.columns;
    }
    cycles = 0;
}

void frame_store_row(unsigned y, const uint8_t *pixels)
{
    if (y == 0)
        begin_frame();
    for (unsigned n = 0; n < CASCADE_STAGES; n++)
        crop_row(&crops[n], y, pixels);
}

void frame_store_finish(const cascade_stage *stage) { (void)stage; }

uint32_t frame_store_cycles(void) { return cycles; }
