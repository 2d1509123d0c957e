/* PID 1's answers to the supervisor's lines, which protocol.h describes. */
#pragma once

#include <stdbool.h>

/* Of the container's own cgroup; 0 in a local sandbox, which does not see its cgroup. */
unsigned long requests_memory_kills(void);

/* It gives no answer if it cannot end the command. The supervisor then ends the sandbox. */
void requests_answer(const char *line, bool is_frozen, int to);

/* Answers for the commands whose grace is over. Returns in how many milliseconds to call it again, or
 * `otherwise`. */
int requests_advance(bool is_frozen, int to, int otherwise);

/* At the sandbox's end: gives every process SIGTERM, unless it has had that, and waits out the grace. */
void requests_terminate_all(void);
