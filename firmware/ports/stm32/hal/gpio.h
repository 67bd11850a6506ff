/* Pins. Each set-up function switches the port's clock on. */
#ifndef HAL_GPIO_H
#define HAL_GPIO_H

#include <stdbool.h>

/* A pin's number: PIN('B', 8) is PB8. */
#define PIN(port, number) (((port) - 'A') * 16 + (number))

enum { GPIO_OPEN_DRAIN = 1, GPIO_PULL_UP = 2 };

void gpio_output(unsigned pin, unsigned flags); /* starts high if open-drain, else low */
void gpio_alternate(unsigned pin, unsigned function, unsigned flags);
void gpio_write(unsigned pin, bool high);
bool gpio_read(unsigned pin);

#endif
