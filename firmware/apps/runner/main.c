/* The runner on an STM32. It is the library that `nnbake generate --runner` writes, and this is its port. */
#include "apps/runner/measure.h"
#include "hal/chip.h"
#include "hal/uart.h"
#include "models_runner.h"
#include "serial/port.h"

int main(void)
{
    static const nnbake_hooks hooks = {arena, serial_identify, uart_wait, heartbeat, measure_run};
    const nnbake_port port = {uart_read, serial_write, cycles_now, core_hz()};
    allow_debug_in_sleep();
    for (;; uart_wait())
        models_serve_with(&port, &hooks);
}
