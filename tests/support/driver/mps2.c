/* Start-up and semihosted files for QEMU's MPS2 boards. */
#include <stdint.h>

#include "driver.h"

enum { SYS_OPEN = 1, SYS_WRITE0 = 4, SYS_WRITE = 5, SYS_READ = 6, SYS_EXIT = 0x18 };
enum { APPLICATION_EXIT = 0x20026, RUN_TIME_ERROR = 0x20023 };
enum { GUARD_BYTES = 256, GUARD = 0x3C };

extern uint8_t free_memory[], stack_top[];
static uintptr_t script, records;

static uintptr_t semihost(uintptr_t operation, const void *argument)
{
    register uintptr_t r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

static uintptr_t on_file(uintptr_t operation, uintptr_t first, uintptr_t second, uintptr_t third)
{
    const uintptr_t block[3] = {first, second, third};
    return semihost(operation, block);
}

static void fail(const char *why)
{
    semihost(SYS_WRITE0, why);
    semihost(SYS_EXIT, (const void *)RUN_TIME_ERROR);
}

void receive(void *data, unsigned bytes)
{
    if (on_file(SYS_READ, script, (uintptr_t)data, bytes)) fail("the script ended early\n");
}

void send(const void *data, unsigned bytes)
{
    if (bytes && on_file(SYS_WRITE, records, (uintptr_t)data, bytes)) fail("cannot write a record\n");
}

/* Between guard bytes, and no better aligned than asked for. */
void *arena_open(unsigned size, unsigned alignment)
{
    __builtin_memset(free_memory, GUARD, 2 * GUARD_BYTES + alignment + size);
    return free_memory + GUARD_BYTES + alignment;
}

void arena_close(void *arena, unsigned size)
{
    const uint8_t *before = (uint8_t *)arena - GUARD_BYTES, *after = (uint8_t *)arena + size;
    for (int i = 0; i < GUARD_BYTES; i++)
        if (before[i] != GUARD || after[i] != GUARD) fail("a write outside the arena\n");
}

#if defined(__thumb2__) && !defined(__ARM_FEATURE_UNALIGNED)
#define TRAP_UNALIGNED

/* The C library was built to use unaligned words. */
void *memmove(void *to, const void *from, __SIZE_TYPE__ bytes)
{
    volatile uint8_t *const target = to;
    for (unsigned n = 0; n < bytes; n++) {
        const unsigned at = to < from ? n : bytes - 1 - n;
        target[at] = ((const uint8_t *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, __SIZE_TYPE__ bytes) { return memmove(to, from, bytes); }
void __aeabi_memcpy(void *to, const void *from, __SIZE_TYPE__ bytes) { memmove(to, from, bytes); }
#endif

static void fault(void)
{
    const uint32_t status = *(volatile uint32_t *)0xE000ED28; /* CFSR */
    fail(status & 1u << 24 ? "fault: an unaligned access\n" : "fault: a bad address or instruction\n");
}

void start(void)
{
    *(volatile uint32_t *)0xE000ED88 = 0xFu << 20; /* CPACR: the FPU */
#ifdef TRAP_UNALIGNED
    *(volatile uint32_t *)0xE000ED14 |= 1u << 3; /* CCR: UNALIGN_TRP */
#endif
    __asm__ volatile("dsb\n isb");
    script = on_file(SYS_OPEN, (uintptr_t) "script", 1, 6);
    records = on_file(SYS_OPEN, (uintptr_t) "records", 5, 7);
    run_script();
    semihost(SYS_EXIT, (const void *)APPLICATION_EXIT);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {start, fault, fault}};
