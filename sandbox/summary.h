/* After a command: which connections were refused or failed, why, and what would allow each. */
#pragma once

#include "sandbox/log/log_tail.h"

/* Finishes the tail. `lasts` is whether the sandbox does. Silent if all went through. */
void summary_print(const json_t *record, struct log_tail *tail, bool lasts);

/* The same as a list. `more` gets the count of the connections that found no room in it. */
json_t *summary_for_a_model(const json_t *record, struct log_tail *tail, unsigned long *more);
