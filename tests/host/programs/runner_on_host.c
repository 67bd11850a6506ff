/* The runner, with standard input and output for a UART, until the input ends. */
#include <stdio.h>
#include <stdlib.h>

#include "models_runner.h"

static int read_byte(void)
{
    int byte = getchar();
    if (byte == EOF)
        exit(0);
    return byte;
}

static void write_bytes(const uint8_t *bytes, size_t count) { fwrite(bytes, 1, count, stdout); }

int main(void)
{
    static uint8_t arena[ARENA_BYTES];
    const nnbake_port port = {read_byte, write_bytes, NULL, 0};
    const nnbake_hooks hooks = {arena, NULL, NULL, NULL, NULL};
    for (;;)
        models_serve_with(&port, &hooks);
}
