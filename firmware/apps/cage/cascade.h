/* Networks that each look at their own region of a frame.
 *
 * The first question is the gate: when its answer is its first class ("no cage"), no other is asked.
 */
#ifndef CAGE_CASCADE_H
#define CAGE_CASCADE_H

#include "apps/cage/crop.h"
#include "cascade_sizes.h"

typedef struct {
    crop_region region;
    uint32_t arena_at; /* where its own arena starts in the application's */
    void (*reset)(void *arena);
    const void *(*output)(void *arena, int index);
    /* Where the frame is kept whole, the networks have these. */
    void *(*input)(void *arena, int index);
    void (*run)(void *arena);
    /* Where it is streamed, they have these. */
    int (*push)(void *arena, const void *row);
    uint32_t row_bytes;
} cascade_stage;

/* One output of a stage's network. */
typedef struct {
    const char *name;
    const cascade_stage *stage;
    int output;
    unsigned class_count;
    const char *const *classes;
} cascade_question;

/* Generated from the models. Questions are in the order of their stages. */
extern const cascade_stage cascade_stages[CASCADE_STAGES];
extern const cascade_question cascade_questions[CASCADE_QUESTIONS];

/* Sent to the host as it is, up to the last score. */
typedef struct {
    uint32_t cycles;
    uint32_t score_count;
    uint8_t scores[CASCADE_SCORES]; /* of the questions that were asked, one after another */
} cascade_result;

/* Runs on the frame that frame_store.h holds. */
void cascade_run(cascade_result *result);

/* One line, as "cage: cage-on, bottle: bottle-off, food: food-low". */
void cascade_print(const cascade_result *result);

#endif
