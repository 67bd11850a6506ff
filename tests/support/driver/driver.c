#include "driver.h"

#include <stdint.h>

/* As in ../harness.py. Each command is three words: one of these, and two arguments. */
enum { STOP, OPEN, CLOSE, RESET, WRITE_INPUT, RUN, RUN_OBSERVED, READ_OUTPUT, PUSH, PUSH_OBSERVED, END_OF_HOP };
enum { OUTPUT_RECORD = -1, END_OF_RUN = -2 };

static void record(void *context, unsigned step, unsigned offset, const void *data, unsigned bytes)
{
    const uint32_t head[3] = {step, offset, bytes};
    (void)context;
    send(head, sizeof head);
    send(data, bytes);
}

/* The row lies at an odd address, and is spoilt after the push. */
static int push(const model *net, void *arena, unsigned bytes, int observed)
{
    static uint32_t room[4096];
    uint8_t *const row = (uint8_t *)room + 1;
    receive(row, bytes);
    const int is_ready = observed ? net->push_observed(arena, row, record, 0) : net->push(arena, row);
    __builtin_memset(row, 0x77, bytes);
    return is_ready;
}

int run_script(void)
{
    const model *net = models;
    void *arena = 0;
    for (;;) {
        uint32_t command[3];
        receive(command, sizeof command);
        switch (command[0]) {
        case OPEN:
            net = &models[command[1]];
            arena = arena_open(net->arena_size, net->arena_alignment);
            __builtin_memset(arena, (int)command[2], net->arena_size);
            break;
        case CLOSE: arena_close(arena, net->arena_size); break;
        case RESET: net->reset(arena); break;
        case WRITE_INPUT: receive(net->input(arena, (int)command[1]), command[2]); break;
        case RUN:
            net->run(arena);
            record(0, (unsigned)END_OF_RUN, 0, command, 0);
            break;
        case RUN_OBSERVED:
            net->run_observed(arena, record, 0);
            record(0, (unsigned)END_OF_RUN, 0, command, 0);
            break;
        case PUSH:
        case PUSH_OBSERVED:
            if (push(net, arena, command[1], command[0] == PUSH_OBSERVED) != (int)command[2])
                return 1;
            break;
        case END_OF_HOP: record(0, (unsigned)END_OF_RUN, 0, command, 0); break;
        case READ_OUTPUT:
            record(0, (unsigned)OUTPUT_RECORD, command[1], net->output(arena, (int)command[1]), command[2]);
            break;
        default: return 0;
        }
    }
}
