/* The hooks of a RISC-V core, which takes no exceptions. Its faults are given a Cortex-M's names, in CFSR. */

enum { RISCV_LOAD = 0x03, RISCV_STORE = 0x23, RISCV_SP = 2 };

static void halt_riscv(State *s, uint32_t status) {
    s->halt = AT_FAULT;
    s->nvic.cfsr = status;
}

/* Unicorn allows unaligned accesses, and its memory hooks are slow, so loads and stores are decoded here. Only the low
 * two bits of an offset matter, and those are zero in the compressed forms. */
static void decode_riscv(Machine *m, uint32_t pc, uint32_t size, Instruction *insn) {
    uint32_t code = 0;
    m->uc_mem_read(m->uc, pc, &code, size);
    uint32_t opcode = code & 0x7F, destination = code >> 7 & 31;
    *insn = (Instruction){.address = pc | 1, .traits = destination == RISCV_SP ? RECHECK : 0};
    if (opcode == RISCV_LOAD || opcode == RISCV_STORE) {
        insn->base = UC_RISCV_REG_X0 + (code >> 15 & 31);
        insn->offset = (opcode == RISCV_LOAD ? code >> 20 : code >> 7) & 3;
        insn->width = 1 << (code >> 12 & 3);
    } else if (size == 2 && (code & 0x6001) == 0x4000) { /* c.lw, c.sw, c.lwsp and c.swsp */
        insn->base = UC_RISCV_REG_X0 + (code & 2 ? RISCV_SP : 8 + (code >> 7 & 7));
        insn->width = 4;
    }
}

static void on_riscv_instruction(void *uc, uint64_t pc, uint32_t size, void *machine) {
    Machine *m = machine;
    State *s = &m->state;
    if (s->current->traits & RECHECK) s->lowest_sp = earlier(s->lowest_sp, get(m, UC_RISCV_REG_SP));
    Instruction *insn = s->current = slot_for(m, pc);
    if (insn->address != (pc | 1)) decode_riscv(m, pc, size, insn);
    s->next_pc = pc;
    if (insn->width > 1 && first_access(m, insn) & (insn->width - 1)) halt_riscv(s, UNALIGNED);
    if (s->halt || s->cycles >= s->deadline) {
        m->uc_emu_stop(uc);
        return;
    }
    s->cycles++;
    s->instructions++;
}

void add_riscv_hooks(Machine *m) {
    size_t handle;
    m->uc_hook_add(m->uc, &handle, UC_HOOK_CODE, on_riscv_instruction, m, 1, 0);
    m->uc_hook_add(m->uc, &handle, UC_HOOK_TLB_FILL, translate, m, 1, 0);
}

void run_riscv(Machine *m) {
    State *s = &m->state;
    int error = m->uc_emu_start(m->uc, s->next_pc, 0, 0, 0);
    if (error == UC_ERR_WRITE_PROT) s->halt = WROTE_FLASH;
    else if (error == UC_ERR_FETCH_UNMAPPED || error == UC_ERR_FETCH_PROT) halt_riscv(s, IBUSERR);
    else if (error == UC_ERR_READ_UNMAPPED || error == UC_ERR_WRITE_UNMAPPED) halt_riscv(s, PRECISERR);
    else if (error) halt_riscv(s, UNDEFINSTR);
}
