/* What timing_m7.h knows of an instruction, and its state. cffi reads this file too, so it has no directives. */

/* How an instruction reads a register. BESIDE_SHIFTED is the plain operand of one whose other operand is shifted. */
enum { ADDRESS, INDEX, SHIFTED, BESIDE_SHIFTED, OPERAND, FACTOR, ADDEND, STORED, ROLES };

/* What wrote a register. SLOW is a narrow load, a saturation, or an integer result that depends on a condition. */
enum { EARLY_ALU, LATE_ALU, WORD_LOAD, SLOW, PRODUCT, WRITE_BACK, FLOAT, FUSED_MAC, CHAINED_MAC, FLOAT_LOAD, WRITERS };

enum { /* Issue.traits */
    SHIFTER = 0x1, MULTIPLIER_OR_STORE = 0x2, FLOAT_UNIT = 0x4, BRANCH_UNIT = 0x8, /* the units that it takes */
    FIRST_OF_PAIR = 0x10, ALONE = 0x20,                                            /* where it can be issued */
    ADDS = 0x40, SHIFTS = 0x80,                                                    /* It may be an EARLY_ALU. */
    FLOAT_MAC = 0x100, FLOAT_MOVE = 0x200, AFTER_FLOAT_MAC = 0x400, /* The last waits until a FLOAT_MAC has ended. */
    STORES = 0x800, PRELOADS = 0x1000, WRITES_BACK = 0x2000, SETS_FLAGS = 0x4000, ALWAYS_TAKEN = 0x8000
};

/* Registers are numbered r0 to r15, s0 to s31, and then the flags of APSR and of FPSCR. */
enum { FIRST_FLOAT = 16, FLAGS = 48, FLOAT_FLAGS, REGISTERS };
enum { L1_LINES = 512, STORE_QUEUE = 5, PREDICTED_BRANCHES = 64 };

typedef struct { uint8_t reg, role; } Read;

typedef struct {
    uint64_t results; /* a bit for each register */
    uint16_t traits;
    uint8_t writer, cycles;
    uint8_t accesses, stride; /* how many it makes, and the bytes from one to the next */
    uint8_t covers;           /* for `it`, the instructions in its block */
    uint8_t prediction;       /* for a branch, the entry that it was last given */
    uint8_t read_count;
    Read reads[6];
} Issue;

/* After `latency` cycles, a memory gives a piece of a cache line every `period` cycles. */
typedef struct { uint32_t latency, period, piece_shift; int64_t free_at; } Bus;

typedef struct { uint32_t tag, first_piece; int64_t first_at; } L1Line;

typedef struct {
    uint32_t on;
    int64_t filled_at[2]; /* Two lines can be on their way. */
    L1Line line[L1_LINES];
} L1Cache;

typedef struct { uint32_t word; int64_t issued_at, drained_at; } QueuedStore;

typedef struct { uint32_t address, target, confidence; } Prediction;

typedef struct {
    int64_t cycle, free_at; /* when the last instruction was issued, and when the next pair can be */
    int64_t frozen, missed; /* the cycles for which the core itself, and cache misses, stopped the whole pipeline */
    uint32_t older, older_bank, slot_is_open; /* the last instruction's traits; whether another can join it */
    uint32_t conditional_left;                /* the instructions that remain of an IT block */
    uint32_t fetched;
    int64_t fetched_at, float_mac_ends_at, earlier_float_mac_ends_at;
    int64_t written_at[REGISTERS];
    uint8_t writer[REGISTERS];

    QueuedStore stores[STORE_QUEUE];
    uint32_t oldest_store;
    int64_t stores_settle_at, bank_free_at[2];

    struct Instruction *branch; /* It has been issued, and where it goes is not yet known. */
    uint32_t branch_penalty, oldest_prediction;
    Prediction predictions[PREDICTED_BRANCHES];

    uint32_t sram_origin, sram_size; /* the RAM that lies behind the caches */
    uint32_t ignores_preloads, random;
    Bus flash, sram;
    L1Cache code, data;
} M7;
