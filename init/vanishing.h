/* Finds what commands have made beside the mounts, where it ends with the sandbox. It is for PID 1. */
#pragma once

#include <stdint.h>

/* Before the first command. */
void vanishing_note_present(void);

/* Writes a line, as protocol.h describes, for each name that is new since the last call. */
void vanishing_report(uint64_t number, int to);
