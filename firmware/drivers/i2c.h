/* An I2C master that polls, on the chip's controller or on any two pins. */
#ifndef DRIVERS_I2C_H
#define DRIVERS_I2C_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum { I2C_100_KHZ, I2C_400_KHZ } i2c_speed;

typedef struct {
    uint8_t controller; /* 1 to 3 for I2C1 to I2C3; 0 drives the pins in software */
    uint8_t scl, sda, scl_function, sda_function;
    uint8_t address; /* seven bits */
    i2c_speed speed;
} i2c_device;

/* A sensor of board.h: static const i2c_device ppg = I2C_DEVICE(BOARD_PPG, I2C_400_KHZ); */
#define I2C_DEVICE(sensor, speed) \
    {sensor##_BUS, sensor##_SCL, sensor##_SDA, sensor##_SCL_AF, sensor##_SDA_AF, sensor##_ADDRESS, speed}

/* Frees a bus that a device holds, and sets it up. Call it again after a failed transfer. */
void i2c_start(const i2c_device *device);

/* Writes, then reads after a repeated start, then stops. Each length is at most 255, and one of them may be 0.
 * False if the device does not acknowledge or the bus stands still for 5 ms.
 */
bool i2c_transfer(const i2c_device *device, const uint8_t *out, size_t out_length, uint8_t *in, size_t in_length);

static inline bool i2c_write_register(const i2c_device *device, uint8_t address, uint8_t value)
{
    const uint8_t out[] = {address, value};
    return i2c_transfer(device, out, sizeof out, NULL, 0);
}

static inline bool i2c_read_registers(const i2c_device *device, uint8_t first, uint8_t *values, size_t count)
{
    return i2c_transfer(device, &first, 1, values, count);
}

#endif
