/* The bus in software, after NXP's UM10204. Link i2c_v1.c and i2c_v2.c too: each is empty on the other's chips. */
#include "drivers/i2c.h"

#include "drivers/i2c_controller.h"
#include "hal/gpio.h"

#define PIN_FLAGS (GPIO_OPEN_DRAIN | GPIO_PULL_UP)

/* One pause serves for all the standard's minimum times. The longest of them is 4.7 us, or 1.3 us in fast mode. */
static void pause(const i2c_device *device)
{
    delay_cycles(BOARD_CLOCK_MHZ * (device->speed == I2C_400_KHZ ? 13 : 50) / 10);
}

/* With SCL low, sets SDA; then lets SCL rise, which a device may delay. */
static bool present(const i2c_device *device, bool level)
{
    gpio_write(device->sda, level);
    pause(device);
    gpio_write(device->scl, true);
    for (uint32_t start = cycles_now(); !gpio_read(device->scl);)
        if (cycles_now() - start > I2C_TIMEOUT_CYCLES)
            return false;
    pause(device);
    return true;
}

/* Also a repeated start. */
static bool send_start(const i2c_device *device)
{
    if (!present(device, true) || !gpio_read(device->sda))
        return false;
    gpio_write(device->sda, false);
    pause(device);
    gpio_write(device->scl, false);
    return true;
}

static void send_stop(const i2c_device *device)
{
    gpio_write(device->scl, false);
    present(device, false);
    gpio_write(device->sda, true);
    pause(device);
}

/* Clocks a byte and its acknowledge bit, and returns the nine bits seen, or -1. A 1 leaves SDA to the device. */
static int exchange(const i2c_device *device, unsigned bits)
{
    int seen = 0;
    for (unsigned mask = BIT(8); mask; mask >>= 1) {
        if (!present(device, bits & mask))
            return -1;
        seen = seen << 1 | gpio_read(device->sda);
        gpio_write(device->scl, false);
    }
    return seen;
}

static bool write_byte(const i2c_device *device, unsigned byte)
{
    return exchange(device, byte << 1 | 1) == (int)(byte << 1);
}

static bool send(const i2c_device *device, const uint8_t *bytes, size_t length)
{
    bool acknowledged = send_start(device) && write_byte(device, device->address << 1);
    for (size_t n = 0; acknowledged && n < length; n++)
        acknowledged = write_byte(device, bytes[n]);
    return acknowledged;
}

static bool receive(const i2c_device *device, uint8_t *bytes, size_t length)
{
    if (!send_start(device) || !write_byte(device, device->address << 1 | 1))
        return false;
    for (size_t n = 0; n < length; n++) {
        int seen = exchange(device, 0xFF << 1 | (n + 1 == length));
        if (seen < 0)
            return false;
        bytes[n] = (uint8_t)(seen >> 1);
    }
    return true;
}

/* Our reset does not reset the device, which may be half way through a byte and holding SDA low. */
static void free_bus(const i2c_device *device)
{
    pause(device);
    for (int pulse = 0; pulse < 9 && !gpio_read(device->sda); pulse++)
        send_stop(device);
}

void i2c_start(const i2c_device *device)
{
    gpio_output(device->scl, PIN_FLAGS);
    gpio_output(device->sda, PIN_FLAGS);
    free_bus(device);
    if (device->controller) {
        clock_enable(RCC_APB1ENR, I2C_CLOCK_BIT(device));
        gpio_alternate(device->scl, device->scl_function, PIN_FLAGS);
        gpio_alternate(device->sda, device->sda_function, PIN_FLAGS);
        i2c_controller_start(device);
    }
}

bool i2c_transfer(const i2c_device *device, const uint8_t *out, size_t out_length, uint8_t *in, size_t in_length)
{
    if (device->controller)
        return i2c_controller_transfer(device, out, out_length, in, in_length);
    bool done = (!out_length || send(device, out, out_length)) && (!in_length || receive(device, in, in_length));
    send_stop(device);
    return done;
}
