/* Words for the operator, on standard error: one line in one write, with control characters escaped. */
#pragma once

#include "policy/base.h"

/* The exit status for a mistake in the arguments or the policy. */
#define EXIT_USAGE 2

/* Sets the name that starts each message, such as "postern check". It must outlive the program's run. */
void message_set_program(const char *name);
const char *message_program(void);

PRINTF_LIKE(1) void message(const char *format, ...);

/* Starts with `origin`, such as a place in a file, instead of the program's name. */
PRINTF_LIKE(2) void message_from(const char *origin, const char *format, ...);
