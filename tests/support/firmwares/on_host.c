/* A user's firmware as a host program. Its serial line is standard input and output, and its faults are chosen by
 * environment variables:
 *
 *     FIFO       bytes that its receive buffer holds; the rest of a burst is lost
 *     BOOT_MS    how long it stays deaf after the first byte, as a board that restarts when its port opens
 *     BYTE_US    how long a byte takes on the line
 *     CHATTER    whether it prints between the calls of net_serve
 *     TIMER_HZ   its timer's rate, which starts just before it wraps; 0 for no timer
 *     LEAP       what each reading of the timer adds, besides
 */
#define _POSIX_C_SOURCE 200809L
#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "net_runner.h"

static long fifo_bytes, byte_us, timer_hz, leap;

static long setting(const char *name, long otherwise) { return getenv(name) ? atol(getenv(name)) : otherwise; }

static void sleep_us(long microseconds)
{
    const struct timespec span = {microseconds / 1000000, microseconds % 1000000 * 1000};
    if (microseconds)
        nanosleep(&span, NULL);
}

static int has_input(int milliseconds)
{
    struct pollfd line = {0, POLLIN, 0};
    return poll(&line, 1, milliseconds) > 0;
}

static int read_byte(void)
{
    static uint8_t burst[4096];
    static long next, held;
    if (next == held) {
        if (!has_input(1))
            return -1;
        next = 0;
        held = read(0, burst, sizeof burst);
        if (held <= 0)
            exit(0);
        held = held < fifo_bytes ? held : fifo_bytes;
    }
    sleep_us(byte_us);
    return burst[next++];
}

static void write_bytes(const uint8_t *bytes, size_t count)
{
    sleep_us(byte_us * (long)count);
    if (count > 64 || write(1, bytes, count) != (long)count)
        abort();
}

static uint32_t ticks(void)
{
    static uint32_t leapt;
    static double start;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const double seconds = (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
    start = start ? start : seconds;
    leapt += (uint32_t)leap;
    return (uint32_t)(uint64_t)((seconds - start) * (double)timer_hz) + leapt - 1000;
}

static void boot(long milliseconds)
{
    static const uint8_t banner[] = "\xff\xc0\x06\x01\x16 boot loader\nrst:0x1 (POWERON_RESET)\r\n\xc0\x01login: ";
    uint8_t unheard[4096];
    has_input(-1);
    write_bytes(banner, sizeof banner - 1);
    sleep_us(1000 * milliseconds);
    if (read(0, unheard, sizeof unheard) <= 0)
        exit(0);
}

int main(void)
{
    fifo_bytes = setting("FIFO", 4096);
    byte_us = setting("BYTE_US", 0);
    timer_hz = setting("TIMER_HZ", 1000000);
    leap = setting("LEAP", 0);
    const nnbake_port port = {read_byte, write_bytes, timer_hz ? ticks : NULL, (uint32_t)timer_hz};
    if (setting("BOOT_MS", 0))
        boot(setting("BOOT_MS", 0));
    for (;;) {
        net_serve(&port);
        if (setting("CHATTER", 0) && has_input(20))
            write_bytes((const uint8_t *)"t=21.5\n", 7);
    }
}
