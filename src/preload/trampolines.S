/* The exported loader functions (route.h), and a call made in another object's name (caller.h). */

        .text

.macro  TRAMPOLINE name
        .globl  \name, trampoline_\name
        .hidden trampoline_\name
        .type   \name, @function
        .p2align 4
\name:
trampoline_\name:
        .cfi_startproc
        endbr64
        push    %rdi                    /* three pushes also align the stack for the call */
        .cfi_adjust_cfa_offset 8
        push    %rsi
        .cfi_adjust_cfa_offset 8
        push    %rdx
        .cfi_adjust_cfa_offset 8
        call    route_\name
        pop     %rdx
        .cfi_adjust_cfa_offset -8
        pop     %rsi
        .cfi_adjust_cfa_offset -8
        pop     %rdi
        .cfi_adjust_cfa_offset -8
        jmp     *%rax
        .cfi_endproc
        .size   \name, . - \name
.endm

        TRAMPOLINE dlsym
        TRAMPOLINE dlvsym
        TRAMPOLINE dlopen
        TRAMPOLINE dlmopen

/* void *call_returning_through(a, b, c, function, site)
 *
 * Calls function(a, b, c) with `site`, a ret instruction, as its return address; that instruction
 * then returns here. With no site, or on a shadow stack, it is an ordinary call. */
        .globl  call_returning_through
        .hidden call_returning_through
        .type   call_returning_through, @function
        .p2align 4
call_returning_through:
        .cfi_startproc
        endbr64
        xor     %eax, %eax
        rdsspq  %rax                    /* does nothing unless a shadow stack is active */
        test    %rax, %rax
        jnz     1f
        test    %r8, %r8
        jz      1f
        lea     2f(%rip), %rax
        push    %rax
        .cfi_adjust_cfa_offset 8
        push    %r8
        .cfi_adjust_cfa_offset 8
        jmp     *%rcx
        .cfi_adjust_cfa_offset -16
1:      jmp     *%rcx
2:      ret
        .cfi_endproc
        .size   call_returning_through, . - call_returning_through

        .section .note.GNU-stack, "", @progbits

/* Fit for indirect branch tracking. Shadow stacks are not claimed, so the loader leaves them off. */
        .section .note.gnu.property, "a"
        .p2align 3
        .long   4, 16, 5                /* name size, data size, NT_GNU_PROPERTY_TYPE_0 */
        .asciz  "GNU"
        .long   0xc0000002, 4, 1, 0     /* X86_FEATURE_1_AND, size, IBT, padding */
