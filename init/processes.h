/* Acts on many processes at once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Marks this process, and all that it will start, with a command's number. No process can change its mark, so
 * the command can be ended whatever it has done to its session, its group or its parents.
 */
bool processes_mark_self(uint64_t number);

/* For PID 1: kills all processes with this mark. Returns how many were alive, or -1 if it cannot look. */
long processes_end_marked(uint64_t number, bool are_all_stopped);

/* Once all have been sent SIGSTOP twice: kills those that have been continued since. */
void processes_end_woken(void);
