/* Cycles of the Cortex-M7's dual-issue pipeline, its caches and the memories behind them.
 *
 * Two instructions issue in a cycle, in order. The constants below give the latencies and penalties, and decode_m7.py
 * says which instructions can pair. DTCM has no wait states. Flash and all other RAM lie behind two caches of 16 KiB,
 * and a miss stops the core until the wanted piece of the line arrives. Stores and pld fetch a line without stopping it.
 *
 * These parts are unchecked or left out:
 * - The H743's miss costs are the H7A3's, scaled to its bus and flash. The bus's latency was fitted to a published time.
 * - No published figure checks pld. Here it never stalls, and with a register offset it does nothing.
 * - Writing back dirty lines, cache maintenance and peripherals' registers cost nothing extra. All SRAM counts as AXI.
 * - A chip loses further pairs to the alignment of 16-bit and 32-bit instructions. The predictor's size is assumed.
 * - Division and double precision take fixed times, where a chip's depend on the operands.
 * - Lines are replaced in one fixed random sequence, so moving code or data can shift a figure for no real reason. */

enum { UNITS = SHIFTER | MULTIPLIER_OR_STORE | FLOAT_UNIT | BRANCH_UNIT }; /* A pair can use each of these once. */
enum { LINE_BYTES = 32, CODE_WAYS = 2, DATA_WAYS = 4, FETCH_BYTES = 8, FETCH_QUEUE = 4, NO_BANK = 2 };
enum {
    DECODE_REDIRECT_CYCLES = 3, EARLY_MISPREDICT_CYCLES = 6, LATE_MISPREDICT_CYCLES = 8, FLAGS_AHEAD_CYCLES = 3,
    UNALIGNED_LOAD_CYCLES = 3, PARTIAL_STORE_CYCLES = 4, STORE_TO_LOAD_CYCLES = 4, FLOAT_MAC_CYCLES = 4,
};
enum { WEAKLY_TAKEN = 2, STRONGLY_TAKEN = 3 };

/* The cycles from the issue of a register's writer to the earliest issue of its reader. */
static const uint8_t latency[WRITERS][ROLES] = {
    /*               address index shifted beside operand factor addend stored */
    [EARLY_ALU]   = {1,      1,    1,      0,     0,      0,     0,     0},
    [LATE_ALU]    = {2,      2,    2,      1,     1,      1,     0,     0},
    [WORD_LOAD]   = {2,      3,    2,      2,     1,      2,     1,     0},
    [SLOW]        = {3,      3,    3,      2,     2,      2,     1,     0},
    [PRODUCT]     = {4,      4,    3,      2,     2,      2,     1,     1},
    [WRITE_BACK]  = {1,      1,    1,      1,     1,      1,     0,     0},
    [FLOAT]       = {                   [OPERAND] = 3,    3,     3,     1},
    [FUSED_MAC]   = {                   [OPERAND] = 5,    5,     3,     3},
    [CHAINED_MAC] = {                   [OPERAND] = 6,    6,     3,     4},
    [FLOAT_LOAD]  = {                   [OPERAND] = 1,    1,     3,     0},
};

static inline int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }

/* The pipeline's `cycle` stands still in a stall that stops all of it. The memories go by this time, which does not. */
static inline int64_t time_of(const M7 *core, int64_t cycle) { return cycle + core->frozen + core->missed; }

/* The memory that an address reaches through a cache. Tightly coupled memory and peripherals have none. */
static inline Bus *bus_to(State *s, uint32_t address) {
    if (in_flash(s, address)) return &s->m7.flash;
    return address - s->m7.sram_origin < s->m7.sram_size ? &s->m7.sram : NULL;
}

/* A cache that is switched off holds just the line that was read last. */
static inline L1Line *line_for(M7 *core, L1Cache *cache, uint32_t ways, uint32_t tag) {
    if (!cache->on) return cache->line;
    L1Line *set = &cache->line[tag * ways % L1_LINES];
    for (uint32_t way = 0; way < ways; way++)
        if (set[way].tag == tag || !set[way].tag) return &set[way];
    core->random = core->random * 1664525 + 1013904223; /* This is the generator of Numerical Recipes. */
    return &set[(core->random >> 24) % ways];
}

/* Returns the time at which an address that is asked for `now` can be read. A line comes wanted piece first. */
static inline int64_t through_cache(M7 *core, L1Cache *cache, uint32_t ways, Bus *bus, uint32_t address, int64_t now) {
    uint32_t tag = address / LINE_BYTES, pieces = LINE_BYTES >> bus->piece_shift, piece = address >> bus->piece_shift;
    L1Line *line = line_for(core, cache, ways, tag);
    if (line->tag != tag) {
        int64_t start = later(later(now, cache->filled_at[0]), bus->free_at);
        *line = (L1Line){tag, piece, start + bus->latency + bus->period};
        bus->free_at = start + pieces * bus->period;
        cache->filled_at[0] = cache->filled_at[1];
        cache->filled_at[1] = bus->free_at + bus->latency;
    }
    return line->first_at + ((piece - line->first_piece) & (pieces - 1)) * bus->period;
}

/* Starts to bring data into the cache, and returns the cycles until it is there. */
static inline int64_t request_data(M7 *core, Bus *bus, uint32_t address) {
    int64_t now = time_of(core, core->cycle);
    return later(through_cache(core, &core->data, DATA_WAYS, bus, address, now) - now, 0);
}

/* There is one aligned fetch a cycle, which runs a little ahead of issue. */
static inline void m7_fetch(State *s, uint32_t address) {
    M7 *core = &s->m7;
    if (address / FETCH_BYTES == core->fetched) return;
    core->fetched = address / FETCH_BYTES;
    core->fetched_at = later(core->fetched_at + 1, core->cycle + 1 - FETCH_QUEUE);
    Bus *bus = bus_to(s, address);
    if (!bus) return;
    int64_t asked_at = time_of(core, core->fetched_at);
    int64_t ready_at = through_cache(core, &core->code, CODE_WAYS, bus, address, asked_at);
    if (ready_at <= asked_at) return;
    core->fetched_at = later(core->fetched_at, core->cycle);
    core->missed += later(ready_at - time_of(core, core->fetched_at), 0);
}

static inline void freeze_until(M7 *core, int64_t unfrozen_cycle) {
    core->frozen = later(core->frozen, unfrozen_cycle - core->cycle);
}

static inline void m7_load(State *s, const Instruction *insn, uint32_t address) {
    M7 *core = &s->m7;
    if (insn->kind == LOAD) {
        uint32_t bank = address / 4 % 2;
        core->frozen += address & (insn->width - 1) ? UNALIGNED_LOAD_CYCLES : core->older_bank == bank;
        core->older_bank = bank;
    }
    if (core->cycle + core->frozen < core->stores_settle_at)
        for (const QueuedStore *store = core->stores; store < core->stores + STORE_QUEUE; store++)
            if (store->word == address / 4) freeze_until(core, store->issued_at + STORE_TO_LOAD_CYCLES);
    Bus *bus = bus_to(s, address);
    if (!bus) return;
    core->missed += request_data(core, bus, address);
    if (address % 8 + insn->width > 8) core->missed += request_data(core, bus, address + insn->width - 1);
}

/* DTCM has ECC, so anything but an aligned word is read, changed and written back, while later stores queue. */
static inline void m7_store(State *s, uint32_t address, uint32_t bytes) {
    M7 *core = &s->m7;
    QueuedStore *store = &core->stores[core->oldest_store];
    core->oldest_store = (core->oldest_store + 1) % STORE_QUEUE;
    freeze_until(core, store->drained_at);
    int64_t now = core->cycle + core->frozen;
    *store = (QueuedStore){address / 4, now, now};
    core->stores_settle_at = now + STORE_TO_LOAD_CYCLES;
    Bus *bus = bus_to(s, address);
    if (bus) {
        request_data(core, bus, address);
    } else if (bytes < 4 || address % 4) {
        for (uint32_t word = address / 4; word <= (address + bytes - 1) / 4; word++) {
            int64_t *free_at = &core->bank_free_at[word % 2];
            store->drained_at = *free_at = later(*free_at, now) + PARTIAL_STORE_CYCLES;
        }
    }
}

/* Returns the cycles that the accesses add to the instruction's own. */
static inline uint32_t m7_access(State *s, const Instruction *insn, uint32_t address) {
    const Issue *issue = &insn->issue;
    if (issue->traits & PRELOADS) {
        Bus *bus = bus_to(s, address);
        if (bus && s->m7.data.on && !s->m7.ignores_preloads) request_data(&s->m7, bus, address);
        return 0;
    }
    for (uint32_t i = 0; i < issue->accesses; i++) {
        if (issue->traits & STORES) m7_store(s, address + i * issue->stride, insn->width);
        else m7_load(s, insn, address + i * issue->stride);
    }
    /* Registers are stored in aligned pairs, so an even number that starts at an odd word needs one pair more. */
    return issue->traits & STORES && issue->accesses % 2 == 0 && address % 8;
}

static inline int64_t ready_at(const M7 *core, uint32_t reg, uint32_t role) {
    return core->written_at[reg] + latency[core->writer[reg]][role];
}

static inline int can_pair(const M7 *core, uint32_t younger) {
    uint32_t older = core->older;
    if (!core->slot_is_open || younger & (ALONE | FIRST_OF_PAIR) || older & younger & UNITS) return 0;
    if (older & SHIFTS && younger & SHIFTER) return 0;
    if (core->cycle >= (older & FLOAT_MAC ? core->earlier_float_mac_ends_at : core->float_mac_ends_at)) return 1;
    return !(younger & FLOAT_MOVE || (younger & FLOAT_MAC && older & FLOAT_MOVE));
}

/* An addition or a shift is done a stage early if that stage's unit is free, and its operands are there by then. */
static inline int runs_early(const M7 *core, const Issue *issue, int paired) {
    if (!(issue->traits & (ADDS | SHIFTS))) return 0;
    if (paired && (issue->traits & ADDS || core->older & (SHIFTER | SHIFTS))) return 0;
    for (uint32_t i = 0; i < issue->read_count; i++)
        if (ready_at(core, issue->reads[i].reg, SHIFTED) > core->cycle) return 0;
    return 1;
}

static inline void note_write(M7 *core, uint32_t reg, uint32_t writer, uint32_t delay) {
    core->written_at[reg] = core->cycle + delay;
    core->writer[reg] = writer;
}

static inline void write_results(M7 *core, const Instruction *insn, int paired) {
    const Issue *issue = &insn->issue;
    uint32_t writer = core->conditional_left && issue->writer <= WORD_LOAD ? SLOW : issue->writer, count = 0;
    if (writer == LATE_ALU && runs_early(core, issue, paired)) writer = EARLY_ALU;
    for (uint64_t left = issue->results; left; left &= left - 1)
        note_write(core, __builtin_ctzll(left), writer, insn->kind == MULTI ? count++ / 2 : issue->cycles - 1u);
    if (issue->traits & WRITES_BACK) note_write(core, issue->reads[0].reg, WRITE_BACK, 0);
    /* In an IT block, the encodings that would otherwise set the flags beside their result do not. */
    if (issue->traits & SETS_FLAGS && !(core->conditional_left && issue->results)) note_write(core, FLAGS, LATE_ALU, 0);
}

/* The cycles that are lost if this branch, which has just been issued, turns out to be mispredicted. */
static inline uint32_t mispredict_cycles(const M7 *core, const Issue *issue) {
    if (issue->traits & ALWAYS_TAKEN && !core->conditional_left) return DECODE_REDIRECT_CYCLES;
    int known_early = !issue->read_count && core->written_at[FLAGS] + FLAGS_AHEAD_CYCLES <= core->cycle;
    return known_early ? EARLY_MISPREDICT_CYCLES : LATE_MISPREDICT_CYCLES;
}

/* The branches that were most recently first taken each have a two-bit counter and their last target. */
static inline void resolve_branch(M7 *core, int taken, uint32_t target) {
    Instruction *insn = core->branch;
    Prediction *entry = &core->predictions[insn->issue.prediction];
    int known = entry->address == insn->address;
    int wrong = taken != (known && entry->confidence >= WEAKLY_TAKEN) || (taken && target != entry->target);
    if (wrong) core->fetched_at = core->cycle + core->branch_penalty;
    if (wrong || taken) core->fetched = 0;
    if (known && taken) {
        entry->target = target;
        if (entry->confidence < STRONGLY_TAKEN) entry->confidence++;
    } else if (known) {
        if (entry->confidence) entry->confidence--;
    } else if (taken) {
        insn->issue.prediction = core->oldest_prediction;
        core->predictions[core->oldest_prediction] = (Prediction){insn->address, target, WEAKLY_TAKEN};
        core->oldest_prediction = (core->oldest_prediction + 1) % PREDICTED_BRANCHES;
    }
    core->branch = NULL;
}

/* An instruction that fails its IT condition is issued like any other, but `accesses` nothing. */
static inline __attribute__((always_inline)) void m7_charge(
    State *s, Instruction *insn, uint32_t pc, int accesses, uint32_t address) {
    M7 *core = &s->m7;
    const Issue *issue = &insn->issue;
    int64_t started = time_of(core, core->free_at), missed = core->missed;
    m7_fetch(s, pc);
    m7_fetch(s, pc + insn->size - 1);

    int64_t ready = core->fetched_at;
    for (uint32_t i = 0; i < issue->read_count; i++)
        ready = later(ready, ready_at(core, issue->reads[i].reg, issue->reads[i].role));
    if (core->conditional_left && !insn->refill) ready = later(ready, core->written_at[FLAGS] + 1);
    if (issue->traits & AFTER_FLOAT_MAC) ready = later(ready, core->float_mac_ends_at);
    int paired = ready <= core->cycle && can_pair(core, issue->traits);
    if (!paired) {
        core->cycle = later(ready, core->free_at);
        core->older_bank = NO_BANK;
    }
    write_results(core, insn, paired);
    core->older = issue->traits;
    core->slot_is_open = !paired && !(issue->traits & ALONE);
    if (issue->traits & FLOAT_MAC) {
        core->earlier_float_mac_ends_at = core->float_mac_ends_at;
        core->float_mac_ends_at = core->cycle + FLOAT_MAC_CYCLES;
    }

    uint32_t cycles = issue->cycles + (accesses ? m7_access(s, insn, address) : 0);
    core->free_at = later(core->free_at, core->cycle + cycles);
    if (insn->refill) {
        core->branch = insn;
        core->branch_penalty = mispredict_cycles(core, issue);
    }
    if (insn->kind == IF_THEN) core->conditional_left = issue->covers;
    else if (core->conditional_left) core->conditional_left--;

    uint64_t spent = time_of(core, core->free_at) - started;
    s->cycles += spent;
    s->stalls += core->missed - missed;
    insn->spent += spent;
}

/* Execution goes on at `pc`. That settles the last branch, or shows which instructions failed their IT condition. */
static void m7_arrive(Machine *m, uint32_t pc) {
    State *s = &m->state;
    if (s->m7.branch) {
        resolve_branch(&s->m7, pc != s->next_pc, pc);
        return;
    }
    for (uint32_t skipped = s->next_pc; skipped < pc; skipped += lookup(m, skipped)->size) {
        m7_charge(s, lookup(m, skipped), skipped, 0, 0);
        s->instructions++;
        if (s->m7.branch) resolve_branch(&s->m7, 0, 0);
    }
}

static inline void m7_flush(M7 *core) {
    core->branch = NULL;
    core->slot_is_open = core->conditional_left = core->fetched = 0;
}
