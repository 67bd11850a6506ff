/* Keeps the frame, so each crop is cut when its turn comes and the arena is no larger than the largest network's. */
#include <string.h>

#include "apps/cage/frame_store.h"
#include "hal/core.h"

/* DMA1 cannot reach the DTCM, where other data goes. */
uint8_t whole_frame[FRAME_HEIGHT][FRAME_WIDTH] IN_RAM(axi);

void frame_store_row(unsigned y, const uint8_t *pixels) { memcpy(whole_frame[y], pixels, FRAME_WIDTH); }

void frame_store_finish(const cascade_stage *stage)
{
    static uint32_t sums[CASCADE_COLUMNS];
    cropper crop;
    crop_begin(&crop, &stage->region, sums, stage->input(arena, 0));
    for (unsigned y = 0; y < FRAME_HEIGHT; y++)
        crop_row(&crop, y, whole_frame[y]);
    stage->reset(arena); /* no state survives the others' turns. This leaves the input alone */
    stage->run(arena);
}

uint32_t frame_store_cycles(void) { return 0; }
