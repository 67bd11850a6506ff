/* After a fault, the board gives its report to every request, until a HELLO restarts it. */
#include "hal/core.h"
#include "hal/print.h"
#include "hal/uart.h"
#include "link/link.h"
#include "serial/port.h"

enum { STACKED_LR = 5, STACKED_PC = 6, STACKED_WORDS = 8 };

typedef struct {
    uint32_t exception, pc, lr, cfsr, hfsr, bfar, stack_overflowed;
} fault_report;

static int read_without_interrupts(void)
{
    uart_collect();
    return uart_read();
}

/* Not inlined: its frame runs from the small fault stack into the old one, which has been read by now. */
__attribute__((noinline, noreturn)) static void keep_reporting(const fault_report *report)
{
    static const nnbake_port port = {read_without_interrupts, serial_write, NULL, 0};
    frame_send(&port, LINK_FAULT, 0, report, sizeof *report);
    for (frame request;;) {
        if (frame_poll(&port, &request) != FRAME_GOOD)
            continue;
        frame_send(&port, LINK_FAULT, request.sequence, report, sizeof *report);
        if (request.command == LINK_HELLO) {
            uart_flush();
            system_reset();
        }
    }
}

/* Entered from fault_handler(), with interrupts off. */
__attribute__((used, noreturn)) void report_fault(const uint32_t *stacked, uint32_t exception)
{
    bool intact = stacked >= stack_bottom && stacked + STACKED_WORDS <= stack_top;
    fault_report report = {
        exception, intact ? stacked[STACKED_PC] : 0, intact ? stacked[STACKED_LR] : 0, SCB_CFSR, SCB_HFSR, SCB_BFAR,
        !intact,
    };

    /* For whoever watches with a terminal. */
    print("\nfault: pc ");
    print_hex(report.pc);
    print(" cfsr ");
    print_hex(report.cfsr);
    print("\n");
    keep_reporting(&report);
}
