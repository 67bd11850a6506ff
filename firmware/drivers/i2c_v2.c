/* The I2C controller of the STM32L4 and H7 (RM0351, RM0433), on its clock after reset: APB1's. */
#include "drivers/i2c_controller.h"

#ifndef STM32F4

#define CR1 I2C_REG(device, 0x00)
#define CR2 I2C_REG(device, 0x04)
#define TIMINGR I2C_REG(device, 0x10)
#define ISR I2C_REG(device, 0x18)
#define ICR I2C_REG(device, 0x1C)
#define RXDR I2C_REG(device, 0x24)
#define TXDR I2C_REG(device, 0x28)

#define CR1_PE BIT(0)
#define CR2_READ BIT(10)
#define CR2_START BIT(13)
#define CR2_AUTOEND BIT(25)
#define ISR_TXIS BIT(1)
#define ISR_RXNE BIT(2)
#define ISR_NACKF BIT(4)
#define ISR_STOPF BIT(5)
#define ISR_TC BIT(6)

/* Set-up, hold, high and low times, in steps of 125 ns. */
#define TIMING(setup, hold, high, low) (((setup) - 1) << 20 | (hold) << 16 | ((high) - 1) << 8 | ((low) - 1))
#define STEP_HZ 8000000u
#define MAX_PRESCALER 15u

/* Also the controller's reset, for which PE must be low over three bus cycles. */
static void restart(const i2c_device *device, uint32_t timing)
{
    CR1 = 0;
    (void)CR1;
    TIMINGR = timing;
    CR1 = CR1_PE;
}

void i2c_controller_start(const i2c_device *device)
{
    uint32_t prescaler = (apb1_hz() + STEP_HZ - 1) / STEP_HZ - 1;
    if (prescaler > MAX_PRESCALER) /* At 130 MHz the steps are then 2% short, which the times below allow for. */
        prescaler = MAX_PRESCALER;
    restart(device, prescaler << 28 | (device->speed == I2C_400_KHZ ? TIMING(4, 2, 8, 11) : TIMING(10, 4, 40, 40)));
}

static bool wait_for(const i2c_device *device, uint32_t flag, uint32_t failure)
{
    for (uint32_t start = cycles_now(); cycles_now() - start < I2C_TIMEOUT_CYCLES;) {
        uint32_t status = ISR;
        if (status & (flag | failure))
            return !(status & failure);
    }
    return false;
}

static bool send(const i2c_device *device, const uint8_t *bytes, size_t length, bool last)
{
    CR2 = device->address << 1 | length << 16 | CR2_START | (last ? CR2_AUTOEND : 0);
    for (size_t n = 0; n < length; n++) {
        if (!wait_for(device, ISR_TXIS, ISR_NACKF))
            return false;
        TXDR = bytes[n];
    }
    return wait_for(device, last ? ISR_STOPF : ISR_TC, ISR_NACKF);
}

static bool receive(const i2c_device *device, uint8_t *bytes, size_t length)
{
    CR2 = device->address << 1 | length << 16 | CR2_READ | CR2_START | CR2_AUTOEND;
    for (size_t n = 0; n < length; n++) {
        if (!wait_for(device, ISR_RXNE, ISR_NACKF))
            return false;
        bytes[n] = (uint8_t)RXDR;
    }
    return true;
}

bool i2c_controller_transfer(const i2c_device *device, const uint8_t *out, size_t out_length, uint8_t *in,
                             size_t in_length)
{
    bool done = (!out_length || send(device, out, out_length, !in_length)) &&
                (!in_length || receive(device, in, in_length));
    done &= wait_for(device, ISR_STOPF, 0); /* after a NACK too, the controller stops by itself */
    ICR = ISR_STOPF | ISR_NACKF;
    if (!done)
        restart(device, TIMINGR);
    return done;
}

#endif
