/* The UART behind the probe's virtual COM port: 8N1, received by interrupt, sent by polling. */
#ifndef HAL_UART_H
#define HAL_UART_H

#include <stdbool.h>
#include <stdint.h>

void uart_start(void);
void uart_write(uint8_t byte);

/* Waits until the last byte has left the pin. */
void uart_flush(void);

/* The next byte, or -1. Up to 255 bytes wait to be read. */
int uart_read(void);
bool uart_pending(void);

/* Sleeps until a byte is pending or another interrupt comes. */
void uart_wait(void);

/* Does the interrupt's work, for code that runs with interrupts off. */
void uart_collect(void);

#endif
