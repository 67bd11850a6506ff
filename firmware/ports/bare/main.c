/* The runner on an emulated core with no chip around it, whether Arm or RISC-V. The emulator is its serial line and
 * its timer, through the registers below: see nnbake/virtual/bare_runner.py. It also takes the faults. */
#include <string.h>

#include "models_runner.h"

typedef struct {
    const void *buffer;
    uint32_t receive; /* A write fills `buffer` with a count, and then at most so many bytes. */
    uint32_t send;    /* A write sends so many bytes of `buffer`. */
    uint32_t wait;    /* A write stops the core until the host has sent something. */
    uint32_t ticks;
    uint32_t start;           /* A write starts a measurement, */
    nnbake_measurement *stop; /* and this one says where to put it. */
} emulator_registers;

#define EMULATOR ((volatile emulator_registers *)0x40000000)

/* The compiler cannot know that the emulator reads and writes memory. */
#define SHARE_MEMORY() __asm__ volatile("" : : : "memory")

/* These come from the linker script. */
extern uint8_t arena[], stack_top[], data_start[], data_end[], data_image[], bss_start[], bss_end[];
extern const uint8_t build_id[8];

static struct {
    uint32_t count;
    uint8_t bytes[1024];
} received;
static uint32_t taken;

static int read_byte(void)
{
    if (taken == received.count) {
        EMULATOR->buffer = &received;
        EMULATOR->receive = sizeof received.bytes;
        SHARE_MEMORY();
        taken = 0;
    }
    return taken < received.count ? received.bytes[taken++] : -1;
}

static void write_bytes(const uint8_t *bytes, size_t count)
{
    EMULATOR->buffer = bytes;
    EMULATOR->send = count;
}

static void wait_for_host(void)
{
    if (taken == received.count)
        EMULATOR->wait = 1;
}

static uint32_t ticks(void) { return EMULATOR->ticks; }

static nnbake_measurement measure(void (*run)(void *arena), void *memory)
{
    nnbake_measurement measured;
    EMULATOR->start = 1;
    run(memory);
    EMULATOR->stop = &measured;
    SHARE_MEMORY();
    return measured;
}

static void identify(nnbake_chip *chip)
{
    memcpy(chip->build_id, build_id, sizeof build_id);
    chip->clock_hz = BARE_CLOCK_HZ;
    chip->caches = BARE_CACHES;
}

void reset_handler(void)
{
    static const nnbake_port port = {read_byte, write_bytes, ticks, BARE_CLOCK_HZ};
    static const nnbake_hooks hooks = {.arena = arena, .identify = identify, .idle = wait_for_host, .measure = measure};
    memcpy(data_start, data_image, data_end - data_start);
    memset(bss_start, 0, bss_end - bss_start);
    for (;; wait_for_host())
        models_serve_with(&port, &hooks);
}

/* On any core, the emulator starts from this table as a Cortex-M would. */
__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*start)(void);
} vectors = {stack_top, reset_handler};
