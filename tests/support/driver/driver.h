/* The test program: runs each model on inputs from one file, and writes what it sees to another. */
#ifndef DRIVER_H
#define DRIVER_H

typedef void observer(void *context, unsigned step, unsigned offset, const void *data, unsigned bytes);

typedef struct {
    void (*reset)(void *arena);
    void *(*input)(void *arena, int index);
    const void *(*output)(void *arena, int index);
    void (*run)(void *arena);
    void (*run_observed)(void *arena, observer *observe, void *context);
    int (*push)(void *arena, const void *row);
    int (*push_observed)(void *arena, const void *row, observer *observe, void *context);
    unsigned arena_size, arena_alignment;
} model;

extern const model models[];

int run_script(void);

/* From the platform. */
void receive(void *data, unsigned bytes);
void send(const void *data, unsigned bytes);
void *arena_open(unsigned size, unsigned alignment);
void arena_close(void *arena, unsigned size);

#endif
