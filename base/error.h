/*
 * Why something failed, in words for the operator.
 *
 * A function that can fail takes a `struct error *` last. On failure it adds the cause there, and returns
 * false, NULL or -1. Only a program prints an error, with message_error.
 */
#pragma once

#include "base/writer.h"

#include <stdarg.h>

/* All zeros is none. It holds memory until it is printed or cleared. */
struct error {
    struct writer lines; /* each is ORIGIN, a tab, TEXT and a newline; both parts are safe for a terminal */
};

struct error_line {
    struct slice origin; /* such as a place in a file; may be empty */
    struct slice text;
};

struct error_text {
    char text[2 * KIB];
};

/* Both add a line, and return false for the caller to return. */
PRINTF_LIKE(2) bool error_add(struct error *error, const char *format, ...);
PRINTF_LIKE(3) bool error_add_from(struct error *error, const char *origin, const char *format, ...);

__attribute__((format(printf, 3, 0))) void error_add_list(struct error *error, const char *origin,
                                                          const char *format, va_list arguments);

bool error_is_set(const struct error *error);

/* All lines. Take them one by one with error_next_line. */
struct slice error_lines(const struct error *error);
struct error_line error_next_line(struct slice *lines);

/* Adds what error_lines gave, perhaps in another process. */
void error_add_lines(struct error *error, struct slice lines);

/* The first line, which names the cause. Later ones add detail. */
struct error_text error_cause(const struct error *error);

void error_clear(struct error *error);
