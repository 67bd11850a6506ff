#include "hal/print.h"

#include "hal/uart.h"

void print(const char *text)
{
    for (; *text; text++) {
        if (*text == '\n')
            uart_write('\r');
        uart_write(*text);
    }
}

static void print_digits(uint32_t value)
{
    if (value >= 10)
        print_digits(value / 10);
    uart_write('0' + value % 10);
}

void print_int(int32_t value)
{
    if (value < 0)
        uart_write('-');
    print_digits(value < 0 ? -(uint32_t)value : (uint32_t)value);
}

void print_hex(uint32_t value)
{
    print("0x");
    for (int shift = 28; shift >= 0; shift -= 4)
        uart_write("0123456789abcdef"[value >> shift & 15]);
}
