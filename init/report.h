/* Init's report to the launcher, in the form that protocol.h describes. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>

/* For when standard output is a command's: failures go to standard error. */
void report_only_failures(void);

void report_ok(const char *check, const char *words);

/* Nothing may run in a sandbox whose report has a failure, so report_pause and report_end then exit. */
PRINTF_LIKE(2) void report_failure(const char *check, const char *format, ...);

/* For a step that nothing can follow. Adds errno's text. */
_Noreturn void report_fatal(const char *check, const char *what);

PRINTF_LIKE(2) void report_note(const char *check, const char *format, ...);

bool report_has_failure(void);

/* Returns the byte that has ended the pause. */
char report_pause(void);
void report_end(void);
