#include "hal/gpio.h"

#include "hal/chip.h"

enum { MODER = 0x00, OTYPER = 0x04, OSPEEDR = 0x08, PUPDR = 0x0C, IDR = 0x10, BSRR = 0x18, AFRL = 0x20 };
enum { MODE_INPUT, MODE_OUTPUT, MODE_ALTERNATE };
enum { SPEED_HIGH = 2, PULL_NONE = 0, PULL_UP = 1 };

#define CR2_IOSV BIT(9)
#define PORT(pin, offset) REG(GPIOA_BASE + 0x400 * ((pin) / 16) + (offset))

/* Sets a pin's field in registers that hold `width` bits for each pin. */
static void set_field(unsigned pin, unsigned offset, unsigned width, unsigned value)
{
    unsigned position = pin % 16 * width, shift = position % 32;
    volatile uint32_t *word = &PORT(pin, offset + position / 32 * 4);
    *word = (*word & ~((BIT(width) - 1) << shift)) | value << shift;
}

static void prepare(unsigned pin, unsigned flags)
{
#ifdef STM32L4
    /* These pins have a supply of their own, VDDIO2, and are cut off until it is declared to be there. */
    if (pin >= PIN('G', 2) && pin <= PIN('G', 15)) {
        clock_enable(RCC_APB1ENR, PWR_CLOCK_BIT);
        PWR_CR2 |= CR2_IOSV;
    }
#endif
    clock_enable(RCC_GPIOENR, pin / 16);
    set_field(pin, OTYPER, 1, (flags & GPIO_OPEN_DRAIN) != 0);
    set_field(pin, OSPEEDR, 2, SPEED_HIGH);
    set_field(pin, PUPDR, 2, flags & GPIO_PULL_UP ? PULL_UP : PULL_NONE);
}

void gpio_output(unsigned pin, unsigned flags)
{
    prepare(pin, flags);
    gpio_write(pin, flags & GPIO_OPEN_DRAIN);
    set_field(pin, MODER, 2, MODE_OUTPUT);
}

void gpio_alternate(unsigned pin, unsigned function, unsigned flags)
{
    prepare(pin, flags);
    set_field(pin, AFRL, 4, function);
    set_field(pin, MODER, 2, MODE_ALTERNATE);
}

void gpio_write(unsigned pin, bool high) { PORT(pin, BSRR) = BIT(pin % 16 + (high ? 0 : 16)); }

bool gpio_read(unsigned pin) { return PORT(pin, IDR) & BIT(pin % 16); }
