/* Text on the UART. It may go between the link's frames. */
#ifndef HAL_PRINT_H
#define HAL_PRINT_H

#include <stdint.h>

void print(const char *text); /* "\n" goes out as CR LF */
void print_int(int32_t value);
void print_hex(uint32_t value); /* as 0x0000002a */

#endif
