  .syntax unified
  .thumb

  .section .vectors, "a"
  .word stack_top, reset
  .rept 14
  .word fault
  .endr

  .text
  .global reset, wait_for_interrupt, __aeabi_atexit, __dso_handle

  .thumb_func
reset:
  cpsid i                 @ Interrupts only end a sleep, so there are no handlers.
  ldr r0, =stack_bottom
  ldr r1, =stack_top
  ldr r2, =0xc5c5c5c5     @ The paint that Board::stack_used looks for.
  bl fill
  ldr r0, =bss_start
  ldr r1, =bss_end
  movs r2, #0
  bl fill

  ldr r0, =data_start
  ldr r1, =data_end
  ldr r2, =data_image
1:
  cmp r0, r1
  ittt lo
  ldrlo r3, [r2], #4
  strlo r3, [r0], #4
  blo 1b

  ldr r4, =constructors
  ldr r5, =constructors_end
2:
  cmp r4, r5
  bhs 3f
  ldr r0, [r4], #4
  blx r0
  b 2b
3:
  bl main

  .thumb_func
fault:
  ldr r0, =fault_message
  b board_panic

  .thumb_func
fill:                     @ From r0 to r1 with r2.
  cmp r0, r1
  itt lo
  strlo r2, [r0], #4
  blo fill
  bx lr

  .thumb_func
wait_for_interrupt:
  dsb
  wfi
  bx lr

  .thumb_func
__aeabi_atexit:           @ Firmware never exits, and newlib's version would link malloc.
  movs r0, #0
  bx lr

  .section .rodata
__dso_handle:
fault_message:
  .asciz "a fault, or main returned"
