#include "hal/uart.h"

#include "hal/chip.h"
#include "hal/gpio.h"

#ifdef STM32F4
#define STATUS REG(BOARD_UART_BASE + 0x00)
#define RECEIVED REG(BOARD_UART_BASE + 0x04)
#define TRANSMIT REG(BOARD_UART_BASE + 0x04)
#define BRR REG(BOARD_UART_BASE + 0x08)
#define CR1 REG(BOARD_UART_BASE + 0x0C)
#define CR1_UE BIT(13)
#else
#define CR1 REG(BOARD_UART_BASE + 0x00)
#define BRR REG(BOARD_UART_BASE + 0x0C)
#define STATUS REG(BOARD_UART_BASE + 0x1C)
#define ICR REG(BOARD_UART_BASE + 0x20)
#define RECEIVED REG(BOARD_UART_BASE + 0x24)
#define TRANSMIT REG(BOARD_UART_BASE + 0x28)
#define CR1_UE BIT(0)
#endif

#define CR1_RE BIT(2)
#define CR1_TE BIT(3)
#define CR1_RXNEIE BIT(5)
#define STATUS_ORE BIT(3)
#define STATUS_RXNE BIT(5)
#define STATUS_TC BIT(6)
#define STATUS_TXE BIT(7)

/* The indices wrap by themselves. */
static volatile uint8_t ring[256], head, tail;

static uint32_t divisor(uint32_t hz)
{
#ifdef BOARD_UART_IS_LPUART1
    /* It counts in 256ths. The whole part and the rest are scaled apart, as 256 * hz would overflow. */
    return hz / BOARD_UART_BAUD * 256 + (hz % BOARD_UART_BAUD * 256 + BOARD_UART_BAUD / 2) / BOARD_UART_BAUD;
#else
    return (hz + BOARD_UART_BAUD / 2) / BOARD_UART_BAUD;
#endif
}

void uart_start(void)
{
    clock_enable(BOARD_UART_CLOCK_REGISTER, BOARD_UART_CLOCK_BIT);
    gpio_alternate(BOARD_UART_TX, BOARD_UART_TX_AF, GPIO_PULL_UP);
    gpio_alternate(BOARD_UART_RX, BOARD_UART_RX_AF, GPIO_PULL_UP);
    BRR = divisor(BOARD_UART_APB == 1 ? apb1_hz() : apb2_hz());
    CR1 = CR1_UE | CR1_RE | CR1_TE | CR1_RXNEIE;
    irq_enable(BOARD_UART_IRQ, 0);
}

void uart_write(uint8_t byte)
{
    WAIT_UNTIL(STATUS & STATUS_TXE);
    TRANSMIT = byte;
}

void uart_flush(void) { WAIT_UNTIL(STATUS & STATUS_TC); }

void uart_collect(void)
{
    uint32_t status = STATUS;
    if (!(status & (STATUS_RXNE | STATUS_ORE)))
        return;
    uint8_t byte = RECEIVED; /* on the F4, this also clears an overrun */
#ifdef ICR
    if (status & STATUS_ORE)
        ICR = STATUS_ORE;
#endif
    if ((status & STATUS_RXNE) && (uint8_t)(head + 1) != tail) {
        ring[head] = byte;
        head++;
    }
}

IRQ_HANDLER(BOARD_UART_IRQ) { uart_collect(); }

bool uart_pending(void) { return head != tail; }

void uart_wait(void) { SLEEP_UNLESS(uart_pending()); }

int uart_read(void)
{
    if (!uart_pending())
        return -1;
    uint8_t byte = ring[tail];
    tail++;
    return byte;
}
