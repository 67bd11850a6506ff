/* Cycles of the Cortex-M4 pipeline and of STM32 flash.
 *
 *     arithmetic, multiply, DSP       1; division 7
 *     float arithmetic                1; vfma and vmla 3; vdiv and vsqrt 14. Integer instructions go on meanwhile
 *     use of the last float result    1 more, except as the addend of vfma or vmla
 *     load                            2
 *     store                           1, or 2 with a register offset and for vstr
 *     ldrd, strd                      3; ldm and stm take 1, and 1 for each register
 *     an access after a load          1 fewer, if it is to the same memory and its address does not depend on the load
 *     a load after a store            1 more; so does an address from the previous result
 *     misaligned 32-bit instructions  1 more for the third in a row
 *     unaligned data                  1 more; 2 for a word at an odd address
 *     taken branch                    1 more; 2 through a register; 3 through memory; 1 to a misaligned instruction
 *     it after a 16-bit instruction   0
 *     code in RAM                     1 more for each access to RAM and each taken branch
 *     exception entry and return      12 and 10
 *
 * The wait states, the prefetch and the two caches follow FLASH_ACR. The float rules, the F4's flash and the exception
 * times have not been compared with any chip's counts. */

static Line *find_line(Cache *cache, uint32_t tag) {
    Line *oldest = cache->line;
    for (Line *line = cache->line; line < cache->line + cache->lines; line++) {
        if (line->tag == tag) return line;
        if (line->used < oldest->used) oldest = line;
    }
    return oldest;
}

static inline int cached(Flash *flash, Cache *cache, uint32_t word, int fill) {
    if (!cache->lines) return 0;
    uint32_t tag = word >> flash->line_shift, bit = 1u << (word - (tag << flash->line_shift));
    Line *line = &cache->line[cache->hint[tag % 256]];
    if (line->tag != tag) {
        line = find_line(cache, tag);
        if (line->tag != tag) {
            if (!fill) return 0;
            line->tag = tag;
            line->valid = 0;
        }
        cache->hint[tag % 256] = line - cache->line;
    }
    int hit = line->valid & bit;
    if (fill) {
        line->valid |= bit;
        line->used = ++flash->lru_clock;
    }
    return hit;
}

static inline void stall_until(State *s, uint64_t cycle) {
    if (cycle <= s->cycles) return;
    s->stalls += cycle - s->cycles;
    s->cycles = cycle;
}

/* Code and data share one port. Returns the cycle at which the word can be used. */
static inline uint64_t start_flash_read(State *s) {
    uint64_t start = s->flash.port_free_at > s->cycles ? s->flash.port_free_at : s->cycles;
    s->flash.port_free_at = start + s->flash.wait_states + 1;
    return start + s->flash.wait_states;
}

static void fetch_missed(State *s, uint32_t word) {
    Flash *flash = &s->flash;
    stall_until(s, word == flash->prefetched ? flash->prefetch_ready_at : start_flash_read(s));
    if (!flash->prefetches || cached(flash, &flash->code, word + 1, 0)) return;
    flash->prefetched = word + 1;
    flash->prefetch_ready_at = start_flash_read(s);
}

static inline void fetch(State *s, uint32_t address) {
    uint32_t word = address >> s->flash.word_shift;
    if (word == s->flash.fetched || !in_flash(s, address)) return;
    s->flash.fetched = word;
    if (!cached(&s->flash, &s->flash.code, word, 1)) fetch_missed(s, word);
}

static void read_flash(State *s, uint32_t address, uint32_t bytes) {
    Flash *flash = &s->flash;
    for (uint32_t word = address >> flash->word_shift; word <= (address + bytes - 1) >> flash->word_shift; word++)
        if (!cached(flash, &flash->data, word, 1)) stall_until(s, start_flash_read(s));
}

static inline uint32_t access_cycles(State *s, const Instruction *insn, uint32_t pc, uint32_t address) {
    uint32_t cycles = insn->cycles, from_flash = in_flash(s, address);
    if (address & (insn->width - 1)) cycles += insn->width == 4 && address % 2 ? 2 : 1;
    if (from_flash) read_flash(s, address, insn->width * insn->count);
    else if (!in_flash(s, pc)) cycles += insn->count; /* code in RAM competes with its data */
    int depends = (insn->address_regs & s->previous_written) != 0, same_memory = from_flash == s->accessed_flash;
    s->accessed_flash = from_flash;
    if (s->previous_kind == LOAD) return cycles - (insn->kind != MULTI && same_memory && !depends);
    if (s->previous_kind == STORE) return cycles + (s->previous_cycles == 1 && (depends || insn->kind == LOAD));
    return cycles + (s->previous_kind == PLAIN && depends);
}

/* Float arithmetic takes the pipeline for one cycle and finishes in the FPU, while integer instructions go on.
 * The next FPU instruction waits for it, and one cycle longer if it needs the result. */
static uint32_t float_cycles(State *s, const Instruction *insn, uint32_t cycles) {
    uint64_t now = s->cycles - s->stalls;
    uint64_t ready = s->fpu_free_at + ((insn->float_reads & s->float_result) != 0);
    uint32_t wait = ready > now ? ready - now : 0;
    s->float_result = insn->float_result;
    if (!insn->float_result) return wait + cycles;
    s->fpu_free_at = now + wait + cycles;
    return wait + 1;
}

static inline void m4_charge(State *s, Instruction *insn, uint32_t pc, uint32_t address) {
    uint64_t started = s->cycles;
    uint32_t cycles = insn->cycles;
    fetch(s, pc);
    fetch(s, pc + insn->size - 1);
    if (insn->width) cycles = access_cycles(s, insn, pc, address);
    else if (insn->kind == IF_THEN) cycles = s->previous_size != 2; /* folds into a 16-bit instruction */
    if (insn->traits & USES_FPU) cycles = float_cycles(s, insn, cycles);
    s->unaligned_run = insn->size == 4 && pc % 4 ? s->unaligned_run + 1 : 0;
    s->cycles += cycles + (s->unaligned_run == 3);
    s->previous_kind = insn->kind;
    s->previous_size = insn->size;
    s->previous_cycles = insn->cycles;
    s->previous_written = insn->written_regs;
    insn->spent += s->cycles - started;
}

static inline void m4_flush(State *s) { s->previous_kind = s->previous_size = s->previous_written = 0; }

/* Execution did not go on at `next_pc`: a branch was taken, or instructions failed their IT condition. */
static void m4_arrive(Machine *m, uint32_t pc) {
    State *s = &m->state;
    uint64_t started = s->cycles;
    if (s->current->refill) {
        s->cycles += s->current->refill + !in_flash(s, pc) + (pc % 4 && lookup(m, pc)->size == 4);
        s->unaligned_run = 0;
    } else {
        for (uint32_t skipped = s->next_pc; skipped < pc; skipped += lookup(m, skipped)->size) {
            fetch(s, skipped);
            s->cycles++;
            s->instructions++;
        }
    }
    m4_flush(s);
    s->current->spent += s->cycles - started;
}
