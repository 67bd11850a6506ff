#include "serial/port.h"

#include <string.h>

#include "hal/chip.h"
#include "hal/uart.h"
#include "link/link.h"

extern const uint8_t build_id[8]; /* from the linker script */

void serial_write(const uint8_t *bytes, size_t count)
{
    while (count--)
        uart_write(*bytes++);
}

void serial_identify(nnbake_chip *chip)
{
    cycles_start(); /* the tool that flashed the chip may have stopped the counter since start-up */
    memcpy(chip->build_id, build_id, sizeof build_id);
    chip->id = DBGMCU_IDCODE;
    chip->clock_hz = core_hz();
    chip->caches = chip_caches();
}

/* These two serve the applications that call link_poll() themselves. The runner has a link of its own. */
const nnbake_port *link_port(void)
{
    static const nnbake_port port = {uart_read, serial_write, NULL, 0};
    return &port;
}

void link_identify(nnbake_chip *chip) { serial_identify(chip); }
