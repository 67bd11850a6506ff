/* The state that the hooks share with Python. cffi reads this file too, so it has no directives. */

enum { PLAIN, LOAD, STORE, MULTI, IF_THEN };                           /* Instruction.kind */
enum { USES_FPU = 1, WAITS = 2, YIELDS = 4, BREAKS = 8, RECHECK = 16, UNDEFINED = 32 }; /* Instruction.traits */
enum { RUNNING, AT_BREAKPOINT, AT_FAULT, LOCKED_UP, WROTE_FLASH };     /* Machine.halt */
enum { NMI = 2, HARD_FAULT, MEM_MANAGE, BUS_FAULT, USAGE_FAULT, SV_CALL = 11, PEND_SV = 14, SYS_TICK, FIRST_IRQ };
enum { COUNTED, CORTEX_M4, CORTEX_M7 };                                /* State.timing */
enum { DECODED_SLOTS = 0x40000, UART_OUTPUT_SIZE = 0x10000 };

typedef struct Instruction {
    uint32_t address;
    int32_t offset;                   /* of the memory operand; for `it`, the bytes that it covers */
    uint8_t size, kind, cycles, refill; /* refill: extra cycles if it branches */
    uint8_t traits;
    uint8_t base, index, shift;       /* Unicorn's register numbers, 0 for none */
    uint16_t address_regs, written_regs;
    uint8_t width, count;             /* bytes in each access, and accesses */
    uint32_t float_reads;             /* a bit for each of s0 to s31; an addend in the destination does not count */
    uint32_t float_result;            /* likewise; 0 unless it is float arithmetic */
    uint64_t spent;                   /* cycles so far, for profiles */
    Issue issue;                      /* on the Cortex-M7 only */
} Instruction;

typedef struct { uint32_t tag, valid; uint64_t used; } Line; /* `valid` has a bit for each flash word */

typedef struct {
    uint32_t lines; /* 0 while switched off */
    Line line[64];
    uint8_t hint[256]; /* where a tag was last seen */
} Cache;

typedef struct {
    uint32_t origin, size;
    uint32_t word_shift, line_shift; /* log2 of the bytes in a word, and of the words in a cache line */
    uint32_t wait_states, prefetches;
    uint32_t fetched, prefetched;
    uint64_t port_free_at, prefetch_ready_at, lru_clock;
    Cache code, data;
} Flash;

typedef struct {
    uint32_t enabled[8], pending[8], active[8], asserted[8]; /* a bit for each exception number */
    uint8_t priority[256];
    uint32_t group_mask, vector_table, fpu_enabled;
    uint32_t cfsr, hfsr, bfar;
    uint32_t changed; /* something may be able to preempt */
} Nvic;

typedef struct { uint32_t control, reload, value; uint64_t fires_at; } SysTick;

typedef struct { uint32_t running, value; uint64_t since; } CycleCounter;

typedef struct {
    uint32_t ready;     /* while 0, the registers are left to Python */
    uint32_t listening; /* while 0, arriving bytes are lost */
    uint32_t status_register, receive_register, transmit_register, clear_register;
    uint32_t irq, interrupt_mask, flags, frame_cycles, overruns;
    uint8_t *input; /* still on its way from the host */
    uint32_t input_left;
    uint64_t arrives_at, sent_at;
    uint8_t received, shifting, holding;
    uint8_t output[UART_OUTPUT_SIZE];
    uint32_t output_count, wanted, latency; /* the run ends `latency` cycles after byte number `wanted` */
} Uart;

typedef struct { uint32_t pc, address, value, streak; uint64_t instructions; } Poll;

typedef struct {
    uint64_t cycles, instructions, slept;
    uint64_t stalls;       /* the cycles spent waiting for flash, or for a cache line */
    uint64_t deadline;     /* when run() returns */
    uint64_t next_event;   /* of the deadline, SysTick and the UART; Python sets it to 0 after changing any */
    uint64_t attention_at; /* when the instruction hook next looks up from its work */
    uint32_t timing;       /* With COUNTED, each instruction is one cycle. */
    uint32_t debugged;     /* breakpoints and faults halt the core */
    uint32_t traps_unaligned; /* single loads and stores too; only where instructions are counted */
    uint32_t halt, sleeping, lowest_sp;
    uint32_t next_pc, it_start, it_length;
    uint32_t trap, fault, fault_pc; /* Unicorn's exception number, and CFSR bits found by the hook */
    Instruction *current;
    uint32_t previous_kind, previous_size, previous_cycles, previous_written, unaligned_run, accessed_flash;
    uint32_t float_result; /* of the last FPU instruction */
    uint64_t fpu_free_at;  /* in cycles without flash stalls */
    Flash flash;
    M7 m7;
    Nvic nvic;
    SysTick tick;
    CycleCounter counter;
    Uart uart;
    Poll poll;
} State;

typedef struct {
    State state; /* cleared by a reset */
    Instruction *decoded;

    void (*decode)(uint32_t address, Instruction *slot);
    uint32_t (*read)(uint32_t address, uint32_t size);
    void (*write)(uint32_t address, uint32_t size, uint32_t value);

    /* Unicorn, by address, so that nothing has to be linked. */
    void *uc;
    int (*uc_reg_read)(void *, int, void *);
    int (*uc_reg_write)(void *, int, const void *);
    int (*uc_mem_read)(void *, uint64_t, void *, uint64_t);
    int (*uc_mem_write)(void *, uint64_t, const void *, uint64_t);
    int (*uc_emu_start)(void *, uint64_t, uint64_t, uint64_t, size_t);
    int (*uc_emu_stop)(void *);
    int (*uc_hook_add)(void *, size_t *, int, void *, void *, uint64_t, uint64_t, ...);
    int (*uc_mmio_map)(void *, uint64_t, uint64_t, void *, void *, void *, void *);
} Machine;

void add_hooks(Machine *m);
void map_registers(Machine *m);
void set_irq(Machine *m, uint32_t irq, int asserted);
void run(Machine *m);
void add_riscv_hooks(Machine *m);
void run_riscv(Machine *m);
