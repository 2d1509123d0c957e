/* PID 1's answers to the supervisor's lines, which protocol.h describes. */
#pragma once

#include <stdbool.h>

/* Of the container's own cgroup; 0 in a local sandbox, which does not see its cgroup. */
unsigned long requests_memory_kills(void);

/* It gives no answer if it cannot end the command. The supervisor then ends the sandbox. */
void requests_answer(const char *line, bool is_frozen, int to);
