/* Words for the operator, on standard error. Control characters are escaped. Only programs print them. */
#pragma once

#include "base/error.h"
#include "base/exit_status.h"

/*
 * Sets the name that starts each message, such as "postern check", and has the libraries' notices printed.
 * The name must outlive the program's run.
 */
void message_set_program(const char *name);
const char *message_program(void);

PRINTF_LIKE(1) void message(const char *format, ...);

/* Starts with `origin`, such as a place in a file, instead of the program's name. */
PRINTF_LIKE(2) void message_from(const char *origin, const char *format, ...);

/* Prints its lines, if it has any, and clears it. */
void message_error(struct error *error);

/* Returns whether it has taken the text, which is then not printed. */
typedef bool message_diversion(void *context, const char *text);

/* NULL ends it. */
void message_divert(message_diversion *divert, void *context);
