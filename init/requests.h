/* PID 1's answers to the supervisor's lines, which protocol.h describes. */
#pragma once

/* Of the container's own cgroup; 0 in a local sandbox, which does not see its cgroup. */
unsigned long requests_memory_kills(void);

/* It gives no answer if it cannot end the command. The supervisor then ends the sandbox. */
void requests_answer(const char *line, int to);

/* Answers for the commands whose grace is over, and keeps a frozen sandbox so. Returns in how many
 * milliseconds to call it again, or `otherwise`. */
int requests_advance(int to, int otherwise);

/* At the sandbox's end: gives every process SIGTERM, unless it has had that or is frozen, and waits out the
 * grace. */
void requests_terminate_all(void);
