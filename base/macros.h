/* The few macros that every folder uses. */
#pragma once

#include <stdlib.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For states that no input can cause. Unlike assert(), it stays in release builds. */
#define INVARIANT(condition) ((condition) ? (void)0 : abort())

/* For the system's calls that take a writable pointer and only read through it. */
static inline void *unconst(const void *pointer)
{
    return (union {
               const void *given;
               void *wanted;
           }){pointer}
        .wanted;
}

/* Defines `name` as the text of a file. The build gives the assembler its folder. */
#define EMBED(name, file) \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
