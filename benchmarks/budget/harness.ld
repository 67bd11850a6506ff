/* The memory of nnbake.virtual.BareMachine. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 15M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 15M
}
ENTRY(run)
EXTERN(start run_steps)
SECTIONS {
    .text : { *(.text*) *(.rodata*) } > FLASH
    .bss (NOLOAD) : { *(.bss*) } > RAM
    /DISCARD/ : { *(.ARM.exidx*) }
}
