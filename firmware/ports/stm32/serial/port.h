/* What an STM32 gives to the link, and to the runner. */
#ifndef SERIAL_PORT_H
#define SERIAL_PORT_H

#include "link/port.h"

void serial_write(const uint8_t *bytes, size_t count);

/* The answer to HELLO: which build this is, and what it runs on. */
void serial_identify(nnbake_chip *chip);

#endif
