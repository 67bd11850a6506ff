/* The NVIC, and exception entry and return (Armv7-M Architecture Reference Manual, B1.5), which Unicorn lacks. */

enum {
    IBUSERR = 1 << 8, PRECISERR = 1 << 9, STKERR = 1 << 12, BFARVALID = 1 << 15,
    UNDEFINSTR = 1 << 16, INVSTATE = 1 << 17, INVPC = 1 << 18, NOCP = 1 << 19, UNALIGNED = 1 << 24, /* CFSR */
    FORCED = 1 << 30,                                                                               /* HFSR */
    XPSR_EXCEPTION = 0x1FF, XPSR_PADDED = 1 << 9, XPSR_THUMB = 1 << 24, XPSR_FLAGS = (int)0xF80F0000,
    XPSR_IF_THEN = 0x0600FC00, CONTROL_SPSEL = 2, CONTROL_FPCA = 4,
    RETURN_PSP = 4, RETURN_THREAD = 8, RETURN_BASIC = 16,
    BASIC_WORDS = 8, EXTENDED_WORDS = 26, THREAD_PRIORITY = 256, ENTRY_CYCLES = 12, RETURN_CYCLES = 10,
};

static const int stacked[] = {UC_ARM_REG_R0, UC_ARM_REG_R1, UC_ARM_REG_R2, UC_ARM_REG_R3, UC_ARM_REG_R12, UC_ARM_REG_LR};

static inline int has(const uint32_t *bits, uint32_t n) { return bits[n / 32] >> n % 32 & 1; }

static inline void put(uint32_t *bits, uint32_t n, int on) {
    bits[n / 32] = (bits[n / 32] & ~(1u << n % 32)) | (uint32_t)(on != 0) << n % 32;
}

static void pend(State *s, uint32_t number) {
    put(s->nvic.pending, number, 1);
    s->nvic.changed = 1;
    s->attention_at = 0;
}

void set_irq(Machine *m, uint32_t irq, int asserted) {
    Nvic *nvic = &m->state.nvic;
    put(nvic->asserted, FIRST_IRQ + irq, asserted);
    if (asserted && !has(nvic->active, FIRST_IRQ + irq)) pend(&m->state, FIRST_IRQ + irq);
}

static int priority(const Nvic *nvic, uint32_t number) {
    return number <= HARD_FAULT ? (int)number - 4 : nvic->priority[number];
}

static int group_priority(const Nvic *nvic, uint32_t number) {
    return number <= HARD_FAULT ? priority(nvic, number) : (int)(nvic->priority[number] & nvic->group_mask);
}

/* The most urgent exception in both sets, or 0. */
static uint32_t most_urgent(const Nvic *nvic, const uint32_t *set, const uint32_t *other) {
    uint32_t best = 0;
    for (uint32_t word = 0; word < 8; word++)
        for (uint32_t bits = set[word] & other[word]; bits; bits &= bits - 1) {
            uint32_t number = word * 32 + __builtin_ctz(bits);
            if (!best || priority(nvic, number) < priority(nvic, best)) best = number;
        }
    return best;
}

static int can_preempt(Machine *m, uint32_t number, int despite_primask) {
    const Nvic *nvic = &m->state.nvic;
    uint32_t active = most_urgent(nvic, nvic->active, nvic->active), basepri = get(m, UC_ARM_REG_BASEPRI);
    int wanted = group_priority(nvic, number);
    if (wanted >= (active ? group_priority(nvic, active) : THREAD_PRIORITY)) return 0;
    if (basepri && wanted >= (int)(basepri & nvic->group_mask)) return 0;
    if (wanted >= 0 && !despite_primask && get(m, UC_ARM_REG_PRIMASK)) return 0;
    return wanted < -1 || !get(m, UC_ARM_REG_FAULTMASK);
}

/* The pending exception to take now, or 0. PRIMASK holds one back, but does not keep it from ending a WFI. */
static uint32_t preempting(Machine *m, int despite_primask) {
    const Nvic *nvic = &m->state.nvic;
    uint32_t number = most_urgent(nvic, nvic->pending, nvic->enabled);
    return number && can_preempt(m, number, despite_primask) ? number : 0;
}

static void jump(Machine *m, uint32_t pc, uint32_t xpsr, uint32_t cycles) {
    State *s = &m->state;
    set(m, UC_ARM_REG_XPSR_NZCVQG, xpsr);
    set(m, UC_ARM_REG_APSR_NZCV, xpsr); /* only this write makes Unicorn notice the change of mode */
    set(m, UC_ARM_REG_PC, pc | 1);
    s->next_pc = pc & ~1u;
    s->cycles += cycles;
    s->poll.address = s->unaligned_run = 0;
    m4_flush(s);
    m7_flush(&s->m7);
}

static void enter(Machine *m, uint32_t number, uint32_t return_address) {
    State *s = &m->state;
    uint32_t xpsr = get(m, UC_ARM_REG_XPSR), sp = get(m, UC_ARM_REG_SP), handler = 0, frame[EXTENDED_WORDS];
    set(m, UC_ARM_REG_IPSR, 0);
    uint32_t control = get(m, UC_ARM_REG_CONTROL), words = control & CONTROL_FPCA ? EXTENDED_WORDS : BASIC_WORDS;
    for (int i = 0; i < 6; i++) frame[i] = get(m, stacked[i]);
    frame[6] = return_address;
    frame[7] = xpsr | (sp & 4 ? XPSR_PADDED : 0);
    if (words == EXTENDED_WORDS) {
        for (int i = 0; i < 8; i++) m->uc_reg_read(m->uc, UC_ARM_REG_D0 + i, &frame[8 + 2 * i]);
        frame[24] = frame[25] = get(m, UC_ARM_REG_FPSCR);
    }
    sp = (sp - 4 * words) & ~7u;
    if (in_flash(s, sp) || m->uc_mem_write(m->uc, sp, frame, 4 * words)) { /* the frame is lost; entry goes on */
        s->nvic.cfsr |= STKERR;
        s->nvic.hfsr |= FORCED;
        number = HARD_FAULT;
    }
    m->uc_mem_read(m->uc, s->nvic.vector_table + 4 * number, &handler, 4);
    if (!(handler & 1)) {
        s->halt = LOCKED_UP;
        return;
    }
    set(m, UC_ARM_REG_SP, sp);
    set(m, UC_ARM_REG_CONTROL, control & ~(CONTROL_SPSEL | CONTROL_FPCA));
    set(m, UC_ARM_REG_LR, 0xFFFFFFE1 | (words == BASIC_WORDS ? RETURN_BASIC : 0) |
        (xpsr & XPSR_EXCEPTION ? 0 : RETURN_THREAD) | (control & CONTROL_SPSEL ? RETURN_PSP : 0));
    put(s->nvic.pending, number, 0);
    put(s->nvic.active, number, 1);
    jump(m, handler, (xpsr & XPSR_FLAGS) | XPSR_THUMB | number, ENTRY_CYCLES);
}

/* A fault or `svc` cannot wait: if its handler may not run it escalates, and if HardFault may not the core locks up. */
static void raise_now(Machine *m, uint32_t number, uint32_t status, uint32_t pc) {
    State *s = &m->state;
    s->nvic.cfsr |= status;
    s->fault_pc = pc;
    if (s->debugged) {
        s->halt = AT_FAULT;
        return;
    }
    if (number == HARD_FAULT || !has(s->nvic.enabled, number) || !can_preempt(m, number, 0)) {
        number = HARD_FAULT;
        s->nvic.hfsr |= FORCED;
    }
    if (can_preempt(m, number, 0)) enter(m, number, pc);
    else s->halt = LOCKED_UP;
}

static void leave(Machine *m, uint32_t exc_return) {
    State *s = &m->state;
    uint32_t number = get(m, UC_ARM_REG_IPSR), frame[EXTENDED_WORDS];
    uint32_t words = exc_return & RETURN_BASIC ? BASIC_WORDS : EXTENDED_WORDS;
    int stack = exc_return & RETURN_PSP ? UC_ARM_REG_PSP : UC_ARM_REG_MSP;
    uint32_t sp = get(m, stack);
    put(s->nvic.active, number, 0);
    if (has(s->nvic.asserted, number)) pend(s, number);
    if (m->uc_mem_read(m->uc, sp, frame, 4 * words) || !(exc_return & RETURN_THREAD) != !!(frame[7] & XPSR_EXCEPTION)) {
        raise_now(m, USAGE_FAULT, INVPC, exc_return);
        return;
    }
    for (int i = 0; i < 6; i++) set(m, stacked[i], frame[i]);
    if (words == EXTENDED_WORDS) {
        for (int i = 0; i < 8; i++) m->uc_reg_write(m->uc, UC_ARM_REG_D0 + i, &frame[8 + 2 * i]);
        set(m, UC_ARM_REG_FPSCR, frame[24]);
    }
    set(m, stack, sp + 4 * words + (frame[7] & XPSR_PADDED ? 4 : 0));
    set(m, UC_ARM_REG_IPSR, 0); /* SPSEL can be written in thread mode only */
    set(m, UC_ARM_REG_CONTROL, (get(m, UC_ARM_REG_CONTROL) & ~(CONTROL_SPSEL | CONTROL_FPCA)) |
        (words == BASIC_WORDS ? 0 : CONTROL_FPCA) | (exc_return & RETURN_PSP ? CONTROL_SPSEL : 0));
    jump(m, frame[6], frame[7], RETURN_CYCLES);
}
