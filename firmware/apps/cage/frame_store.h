/* How a frame's pixels reach the networks: whole_frame.c keeps them, and streamed_frame.c passes them on. */
#ifndef CAGE_FRAME_STORE_H
#define CAGE_FRAME_STORE_H

#include "apps/cage/cascade.h"

/* Takes FRAME_WIDTH pixels. Rows come in order, from 0. */
void frame_store_row(unsigned y, const uint8_t *pixels);

/* Makes the stage's outputs those for the frame. They last until the next stage asks. */
void frame_store_finish(const cascade_stage *stage);

/* The cycles that the networks spent on this frame while its rows came. */
uint32_t frame_store_cycles(void);

/* whole_frame.c only. */
extern uint8_t whole_frame[FRAME_HEIGHT][FRAME_WIDTH];

#endif
