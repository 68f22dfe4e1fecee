MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .init_array : ALIGN(4) { constructors = .; KEEP(*(SORT(.init_array*))) constructors_end = .; } > FLASH

  /* At the bottom of RAM, so that an overflow faults and corrupts nothing. */
  .stack (NOLOAD) : { stack_bottom = .; . += 64K; stack_top = .; } > RAM
  .data : ALIGN(8) { data_start = .; *(.data*) . = ALIGN(4); data_end = .; } > RAM AT > FLASH
  .bss (NOLOAD) : ALIGN(8) { bss_start = .; *(.bss*) *(COMMON) . = ALIGN(4); bss_end = .; } > RAM AT > RAM
  data_image = LOADADDR(.data);
}

retained = 0x21000000;
clock_timer = 0x40000000;
alarm_timer = 0x40001000;
uart = 0x40004000;
lan9118 = 0x40200000;
interrupt_enable = 0xe000e100;
interrupt_clear = 0xe000e280;
reset_control = 0xe000ed0c;
