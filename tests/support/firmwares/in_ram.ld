/* Everything in one block of RAM at `origin`, which QEMU clears and then loads. */
ENTRY(start)
SECTIONS {
    .text origin : { KEEP(*(.start)) *(.text*) *(.rodata*) *(.srodata*) }
    .data : { *(.data*) *(.sdata*) *(.bss*) *(.sbss*) *(COMMON) }
    stack_top = ALIGN(16) + 4096;
    /DISCARD/ : { *(.ARM.exidx*) *(.eh_frame*) }
}
