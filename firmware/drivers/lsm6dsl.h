/* The accelerometer and the gyroscope of ST's LSM6DSL, read through its FIFO of 4 KB. */
#ifndef DRIVERS_LSM6DSL_H
#define DRIVERS_LSM6DSL_H

#include "drivers/i2c.h"

#define LSM6DSL_MAX_VALUES 96 /* of one read */

/* `hz` is 26, 52, 104, 208 or 416, and `g` is 2, 4, 8 or 16. A count is 0.061 mg at 2 g, and so on in proportion.
 * `dps` is 125, 250, 500, 1000 or 2000 degrees a second, and a count is 4.375 thousandths of one at 125.
 * A range of 0 leaves that sensor off. False if no LSM6DSL answers.
 */
bool lsm6dsl_start(const i2c_device *device, unsigned hz, unsigned g, unsigned dps);

/* Stores the waiting samples, oldest first. Each has `width` values: x, y and z of each sensor that is on, with the
 * gyroscope first. Returns how many samples, or -1 if some were lost or it is silent.
 */
int lsm6dsl_read(const i2c_device *device, unsigned width, int16_t values[LSM6DSL_MAX_VALUES]);

#endif
