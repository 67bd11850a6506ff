/* Unicorn's hooks and the loop around them. One translation unit, so that the timing model is inlined.
 * Unicorn's own header needs a C library's, which a computer may lack, so hooks.py defines the UC_ constants. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "m7_state.h"
#include "machine.h"

#include "access.h"
#include "timing_m4.h"
#include "timing_m7.h"
#include "exceptions.h"
#include "devices.h"
#include "riscv.h"

#define PERIPHERALS 0x40000000u
#define PERIPHERALS_SIZE 0x20000000u
#define SYSTEM 0xE0000000u
#define SYSTEM_SIZE 0x100000u

enum { TRAP_SVC = 2, TRAP_RETURN = 8, TRAP_NO_COPROCESSOR = 17 }; /* QEMU's EXCP_ numbers */

/* Unicorn cannot stop inside an IT block; the hook asks again at the next instruction. */
static int stop_before(Machine *m, uint32_t pc) {
    State *s = &m->state;
    s->attention_at = 0;
    if (pc - s->it_start < s->it_length) return 0;
    s->next_pc = pc;
    m->uc_emu_stop(m->uc);
    return 1;
}

static int must_stop(Machine *m) {
    State *s = &m->state;
    if (s->debugged) s->lowest_sp = earlier(s->lowest_sp, get(m, UC_ARM_REG_SP));
    advance(m);
    if (s->fault || s->halt || s->cycles >= s->deadline || (s->nvic.changed && preempting(m, 0))) return 1;
    s->nvic.changed = 0;
    s->attention_at = s->next_event;
    return 0;
}

static int fault_before(Machine *m, uint32_t pc, uint32_t status) {
    if (!m->state.fault) m->state.fault_pc = pc;
    m->state.fault |= status;
    return stop_before(m, pc);
}

/* Returns whether the core stops short of the instruction. */
static int follow_traits(Machine *m, const Instruction *insn, uint32_t pc) {
    State *s = &m->state;
    if (insn->traits & UNDEFINED) return fault_before(m, pc, UNDEFINSTR);
    if (insn->traits & USES_FPU && !s->nvic.fpu_enabled) return fault_before(m, pc, NOCP);
    if (insn->traits & BREAKS && s->debugged) {
        s->halt = AT_BREAKPOINT;
        return stop_before(m, pc);
    }
    if (insn->traits & WAITS) s->sleeping = 1;
    if (insn->traits & RECHECK) {
        s->nvic.changed = 1;
        s->attention_at = 0;
    }
    return 0;
}

/* Instructions that fail their IT condition reach no hook. */
static void count_skipped(Machine *m, uint32_t pc) {
    State *s = &m->state;
    for (uint32_t skipped = s->next_pc; skipped < pc; skipped += lookup(m, skipped)->size) {
        s->cycles++;
        s->instructions++;
    }
}

static inline __attribute__((always_inline)) void on_instruction(Machine *m, uint32_t pc, int timing) {
    State *s = &m->state;
    if (timing == COUNTED && pc != s->next_pc && !s->current->refill) count_skipped(m, pc);
    if (timing == CORTEX_M4 && pc != s->next_pc) m4_arrive(m, pc);
    if (timing == CORTEX_M7 && (pc != s->next_pc || s->m7.branch)) m7_arrive(m, pc);
    if (s->cycles >= s->attention_at && must_stop(m) && stop_before(m, pc)) return;
    Instruction *insn = lookup(m, pc);
    if (insn->traits && follow_traits(m, insn, pc)) return;
    int aligned = insn->kind == MULTI || (timing == COUNTED && s->traps_unaligned && insn->width > 1);
    int accesses = timing == CORTEX_M7 ? insn->issue.accesses : timing == CORTEX_M4 ? insn->width : aligned;
    uint32_t address = accesses ? first_access(m, insn) : 0;
    if (aligned && address & (insn->width - 1) && fault_before(m, pc, UNALIGNED)) return;
    if (insn->kind == IF_THEN) s->it_start = pc + 2, s->it_length = insn->offset;
    if (timing == CORTEX_M4) m4_charge(s, insn, pc, address);
    else if (timing == CORTEX_M7) m7_charge(s, insn, pc, accesses, address);
    else s->cycles++;
    s->instructions++;
    s->current = insn;
    s->next_pc = pc + insn->size;
}

static void on_m4_instruction(void *uc, uint64_t pc, uint32_t size, void *m) { on_instruction(m, pc, CORTEX_M4); }

static void on_m7_instruction(void *uc, uint64_t pc, uint32_t size, void *m) { on_instruction(m, pc, CORTEX_M7); }

static void on_counted_instruction(void *uc, uint64_t pc, uint32_t size, void *m) { on_instruction(m, pc, COUNTED); }

static void on_trap(void *uc, uint32_t number, void *machine) {
    Machine *m = machine;
    m->state.trap = number;
    m->uc_emu_stop(uc);
}

static bool on_tlb_fill(void *uc, uint64_t address, int type, TlbEntry *entry, void *machine) {
    Machine *m = machine;
    /* For a load or store, Unicorn has just written out that instruction's IT state, and would never clear it: the
     * next block of code would run as if inside the IT block. The running block has its conditions built in. */
    if (type != UC_MEM_FETCH) set(m, UC_ARM_REG_XPSR_NZCVQG, get(m, UC_ARM_REG_XPSR) & ~XPSR_IF_THEN);
    return translate(uc, address, type, entry, m);
}

void add_hooks(Machine *m) {
    void *by_timing[] = {
        [COUNTED] = on_counted_instruction, [CORTEX_M4] = on_m4_instruction, [CORTEX_M7] = on_m7_instruction,
    };
    size_t handle;
    m->uc_hook_add(m->uc, &handle, UC_HOOK_CODE, by_timing[m->state.timing], m, 1, 0);
    m->uc_hook_add(m->uc, &handle, UC_HOOK_INTR, on_trap, m, 1, 0);
    m->uc_hook_add(m->uc, &handle, UC_HOOK_TLB_FILL, on_tlb_fill, m, 1, 0);
}

static uint64_t read_peripheral(void *uc, uint64_t offset, unsigned size, void *m) {
    return read_register(m, PERIPHERALS + offset, size);
}

static void write_peripheral(void *uc, uint64_t offset, unsigned size, uint64_t value, void *m) {
    write_register(m, PERIPHERALS + offset, size, value);
}

static uint64_t read_system(void *uc, uint64_t offset, unsigned size, void *m) {
    return read_register(m, SYSTEM + offset, size);
}

static void write_system(void *uc, uint64_t offset, unsigned size, uint64_t value, void *m) {
    write_register(m, SYSTEM + offset, size, value);
}

void map_registers(Machine *m) {
    m->uc_mmio_map(m->uc, PERIPHERALS, PERIPHERALS_SIZE, read_peripheral, m, write_peripheral, m);
    m->uc_mmio_map(m->uc, SYSTEM, SYSTEM_SIZE, read_system, m, write_system, m);
}

/* Turns the reason why Unicorn stopped into what the chip would do. */
static void handle_stop(Machine *m, int error) {
    State *s = &m->state;
    uint32_t pc = get(m, UC_ARM_REG_PC), trap = s->trap, fault = s->fault;
    s->trap = s->fault = 0;
    if (fault) raise_now(m, USAGE_FAULT, fault, s->fault_pc);
    else if (trap == TRAP_RETURN) leave(m, pc | 1);
    else if (trap == TRAP_SVC) raise_now(m, SV_CALL, 0, pc);
    else if (trap == TRAP_NO_COPROCESSOR) raise_now(m, USAGE_FAULT, NOCP, pc);
    else if (trap) raise_now(m, HARD_FAULT, 0, pc);
    else if (error == UC_ERR_FETCH_UNMAPPED || error == UC_ERR_FETCH_PROT) raise_now(m, BUS_FAULT, IBUSERR, pc);
    else if (error == UC_ERR_INSN_INVALID) {
        if (!(get(m, UC_ARM_REG_XPSR) & XPSR_THUMB)) raise_now(m, USAGE_FAULT, INVSTATE, pc);
        else if (!(s->current->traits & YIELDS)) raise_now(m, USAGE_FAULT, UNDEFINSTR, pc);
    } else if (error) {
        s->nvic.bfar = first_access(m, s->current);
        if (in_flash(s, s->nvic.bfar) && error == UC_ERR_WRITE_PROT) s->halt = WROTE_FLASH;
        else raise_now(m, BUS_FAULT, PRECISERR | BFARVALID, pc);
    }
}

void run(Machine *m) {
    State *s = &m->state;
    s->next_event = 0;
    for (advance(m); !s->halt && s->cycles < s->deadline; advance(m)) {
        if (s->sleeping && !preempting(m, 1)) {
            s->slept += s->next_event - s->cycles;
            s->cycles = s->next_event;
            continue;
        }
        s->sleeping = s->attention_at = 0;
        uint32_t number = preempting(m, 0), pc = get(m, UC_ARM_REG_PC);
        if (number) enter(m, number, pc);
        else handle_stop(m, m->uc_emu_start(m->uc, pc | 1, 0, 0, 0));
    }
}
