#include "drivers/lsm6dsl.h"

#include "hal/core.h"

enum {
    FIFO_CTRL3 = 0x08,
    FIFO_CTRL5 = 0x0A,
    WHO_AM_I = 0x0F,
    CTRL1_XL = 0x10,
    CTRL2_G = 0x11,
    CTRL3_C = 0x12,
    FIFO_STATUS1 = 0x3A, /* four registers: the words waiting, flags, and which axis comes next */
    FIFO_DATA_OUT_L = 0x3E, /* a long read goes round this and the next register */
};
enum { IDENTITY = 0x6A, SW_RESET = 0x01, IF_INC = 0x04, BDU = 0x40, OVER_RUN = 0x40 };
enum { FIFO_ACCELEROMETER = 1, FIFO_GYROSCOPE = 1 << 3, FIFO_BYPASS = 0, FIFO_CONTINUOUS = 6 };

#define BOOT_US 15000 /* after power comes on, which the microcontroller gets over much sooner */
#define GYROSCOPE_START_US 80000 /* its mass takes this long to come into oscillation */
#define SETTLING_SAMPLES 4

/* Bits 3 and 2 of CTRL1_XL, whose codes are not in the order of the ranges. */
static uint8_t accelerometer_range(unsigned g) { return g == 2 ? 0x00 : g == 4 ? 0x08 : g == 8 ? 0x0C : 0x04; }

/* Bits 3 to 1 of CTRL2_G. The smallest range has a bit of its own. */
static uint8_t gyroscope_range(unsigned dps)
{
    return dps == 125 ? 0x02 : dps == 250 ? 0x00 : dps == 500 ? 0x04 : dps == 1000 ? 0x08 : 0x0C;
}

bool lsm6dsl_start(const i2c_device *device, unsigned hz, unsigned g, unsigned dps)
{
    uint8_t identity, rate = 1; /* Code 1 is 13 Hz, nominally 12.5, and each further code doubles that. */
    while (13u << (rate - 1) < hz)
        rate++;
    delay_us(BOOT_US);
    i2c_start(device);
    if (!i2c_read_registers(device, WHO_AM_I, &identity, 1) || identity != IDENTITY ||
        !i2c_write_register(device, FIFO_CTRL5, FIFO_BYPASS) || !i2c_write_register(device, CTRL3_C, IF_INC | SW_RESET))
        return false;
    delay_us(1000);
    if (!i2c_write_register(device, CTRL3_C, BDU | IF_INC) ||
        !i2c_write_register(device, CTRL1_XL, g ? rate << 4 | accelerometer_range(g) : 0) ||
        !i2c_write_register(device, CTRL2_G, dps ? rate << 4 | gyroscope_range(dps) : 0))
        return false;
    delay_us((dps ? GYROSCOPE_START_US : 0) + SETTLING_SAMPLES * 1000000 / hz);
    return i2c_write_register(device, FIFO_CTRL3, (g ? FIFO_ACCELEROMETER : 0) | (dps ? FIFO_GYROSCOPE : 0)) &&
           i2c_write_register(device, FIFO_CTRL5, rate << 3 | FIFO_CONTINUOUS);
}

int lsm6dsl_read(const i2c_device *device, unsigned width, int16_t values[LSM6DSL_MAX_VALUES])
{
    uint8_t status[4];
    if (!i2c_read_registers(device, FIFO_STATUS1, status, sizeof status) || (status[1] & OVER_RUN))
        return -1;
    /* The newest sample stays behind, so that we never read the one being stored. */
    int count = ((status[1] & 7) << 8 | status[0]) / (int)width - 1, most = LSM6DSL_MAX_VALUES / width;
    if (count <= 0)
        return 0;
    if (status[2] != 0) /* the next word is not a sample's first */
        return -1;
    if (count > most)
        count = most;
    /* Low byte first, as in the core's memory. */
    return i2c_read_registers(device, FIFO_DATA_OUT_L, (uint8_t *)values, count * width * sizeof *values) ? count : -1;
}
