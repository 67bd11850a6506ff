/* Reaching the core's registers, its memory and its decoded instructions. */

#define NEVER UINT64_MAX

static inline uint64_t earlier(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint32_t get(Machine *m, int reg) {
    uint32_t value;
    m->uc_reg_read(m->uc, reg, &value);
    return value;
}

static inline void set(Machine *m, int reg, uint32_t value) { m->uc_reg_write(m->uc, reg, &value); }

static inline int in_flash(const State *s, uint32_t address) { return address - s->flash.origin < s->flash.size; }

/* The second term keeps code in RAM out of the slots of code in flash. */
static inline Instruction *slot_for(Machine *m, uint32_t address) {
    return &m->decoded[((address >> 1) + (address >> 12)) % DECODED_SLOTS];
}

static inline Instruction *lookup(Machine *m, uint32_t address) {
    Instruction *slot = slot_for(m, address);
    if (slot->address != (address | 1)) m->decode(address, slot);
    return slot;
}

typedef struct { uint64_t paddr; int perms; } TlbEntry; /* uc_tlb_entry */

/* Stores to an executable page take Unicorn's slow path, so RAM becomes executable only when code is fetched from it. */
static bool translate(void *uc, uint64_t address, int type, TlbEntry *entry, void *machine) {
    Machine *m = machine;
    entry->paddr = address;
    entry->perms = type == UC_MEM_FETCH || in_flash(&m->state, address) ? UC_PROT_ALL : UC_PROT_READ | UC_PROT_WRITE;
    return true;
}

/* Unicorn's memory hooks would slow every access and corrupt IT blocks, so the address is worked out here. */
static inline uint32_t first_access(Machine *m, const Instruction *insn) {
    uint32_t address = insn->offset;
    if (insn->base) address += get(m, insn->base);
    if (insn->index) address += get(m, insn->index) << insn->shift;
    return address;
}
