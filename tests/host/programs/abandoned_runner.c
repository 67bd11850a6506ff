/* A runner whose host falls silent after so many bytes of standard input, until the main loop has had three turns. */
#include <stdio.h>
#include <stdlib.h>

#include "net_runner.h"

static long bytes_left;

static int read_byte(void) { return bytes_left-- > 0 ? getchar() : -1; }
static void write_bytes(const uint8_t *bytes, size_t count) { fwrite(bytes, 1, count, stdout); }

static uint32_t seconds(void)
{
    static uint32_t now;
    return now++;
}

int main(int count, char **arguments)
{
    const nnbake_port port = {read_byte, write_bytes, seconds, 1};
    bytes_left = atol(arguments[count - 1]);
    for (int turn = 0; turn < 3; turn++)
        net_serve(&port);
    bytes_left = 1000;
    net_serve(&port);
    return 0;
}
