#include "apps/cage/cascade.h"

#include <string.h>

#include "apps/cage/frame_store.h"
#include "hal/core.h"
#include "hal/print.h"

/* The first of equals, as NumPy's argmax. */
static unsigned best_class(const uint8_t *scores, unsigned count)
{
    unsigned best = 0;
    for (unsigned n = 1; n < count; n++)
        if (scores[n] > scores[best])
            best = n;
    return best;
}

void cascade_run(cascade_result *result)
{
    uint32_t start = cycles_now();
    result->score_count = 0;
    for (unsigned n = 0; n < CASCADE_QUESTIONS; n++) {
        const cascade_question *question = &cascade_questions[n];
        const cascade_stage *stage = question->stage;
        if (question->output == 0)
            frame_store_finish(stage);
        memcpy(result->scores + result->score_count, stage->output(arena + stage->arena_at, question->output),
               question->class_count);
        result->score_count += question->class_count;
        if (n == 0 && best_class(result->scores, question->class_count) == 0)
            break;
    }
    result->cycles = frame_store_cycles() + (cycles_now() - start);
}

void cascade_print(const cascade_result *result)
{
    const cascade_question *question = cascade_questions;
    for (unsigned at = 0; at < result->score_count; at += question->class_count, question++) {
        print(at ? ", " : "");
        print(question->name);
        print(": ");
        print(question->classes[best_class(result->scores + at, question->class_count)]);
    }
    print("\n");
}
