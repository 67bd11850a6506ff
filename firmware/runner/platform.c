/* With no board file, the host knows only what the firmware tells it. */
#include <string.h>

#include "runner/runner.h"

#define QUOTED_(text) #text
#define QUOTED(macro) QUOTED_(macro)

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define CORTEX_M
#endif

#if defined(__ARM_ARCH_6M__)
#define ARCHITECTURE "armv6-m"
#elif defined(__ARM_ARCH_7M__)
#define ARCHITECTURE "armv7-m"
#elif defined(__ARM_ARCH_7EM__)
#define ARCHITECTURE "armv7e-m"
#elif defined(CORTEX_M)
#define ARCHITECTURE "cortex-m"
#elif defined(__riscv)
#define ARCHITECTURE "riscv" QUOTED(__riscv_xlen)
#elif defined(__XTENSA__)
#define ARCHITECTURE "xtensa"
#elif defined(__aarch64__) || defined(_M_ARM64)
#define ARCHITECTURE "aarch64"
#elif defined(__arm__)
#define ARCHITECTURE "arm"
#elif defined(__x86_64__) || defined(_M_X64)
#define ARCHITECTURE "x86-64"
#elif defined(__i386__) || defined(_M_IX86)
#define ARCHITECTURE "x86"
#else
#define ARCHITECTURE "unknown core"
#endif

#if defined(__clang__)
#define COMPILER "clang " QUOTED(__clang_major__) "." QUOTED(__clang_minor__) "." QUOTED(__clang_patchlevel__)
#elif defined(__IAR_SYSTEMS_ICC__)
#define COMPILER "IAR " QUOTED(__VER__)
#elif defined(__GNUC__)
#define COMPILER "gcc " QUOTED(__GNUC__) "." QUOTED(__GNUC_MINOR__) "." QUOTED(__GNUC_PATCHLEVEL__)
#else
#define COMPILER "an unknown compiler"
#endif

enum { HAS_TIMER = 1, NOT_OPTIMIZED = 2, OPTIMIZED_FOR_SIZE = 4 };

#if defined(__OPTIMIZE_SIZE__)
#define OPTIMIZATION OPTIMIZED_FOR_SIZE
#elif defined(__GNUC__) && !defined(__OPTIMIZE__)
#define OPTIMIZATION NOT_OPTIMIZED
#else
#define OPTIMIZATION 0
#endif

/* No macro tells a Cortex-M4 from an M7, but CPUID does. An unprivileged thread would fault on it, and gets 0. */
static uint32_t read_cpuid(void)
{
#if defined(CORTEX_M) && defined(__GNUC__)
    const uint32_t unprivileged = 1;
    uint32_t control;
    __asm__ volatile("mrs %0, control" : "=r"(control));
    if (!(control & unprivileged))
        return *(const volatile uint32_t *)0xE000ED00;
#endif
    return 0;
}

size_t runner_platform(const nnbake_port *port, uint8_t *payload)
{
    static const char text[] = ARCHITECTURE "\n" COMPILER;
    const uint32_t flags = port->ticks ? HAS_TIMER | OPTIMIZATION : OPTIMIZATION;
    const uint32_t facts[] = {port->ticks_per_second, flags, read_cpuid()};
    memcpy(payload, facts, sizeof facts);
    memcpy(payload + sizeof facts, text, sizeof text - 1);
    return sizeof facts + sizeof text - 1;
}
