/*
 * The commands that run in the sandbox. The supervisor keeps their timeouts, and has PID 1 kill them: the
 * sandbox can neither stop nor kill either of those. It also logs how each command has ended.
 */
#pragma once

#include "sandbox/supervisor/clients.h"

/* Called once a command's end is logged. The client's `result` then has the fields of the answer. */
typedef void commands_end_handler(struct client *client);

/* Takes PID 1's answers. Stops the loop when the sandbox has ended. */
void commands_on_init(uv_poll_t *poll, int status, int events);

/* Sets the client's command. `timeout` is in seconds, or 0. */
void commands_begin(struct client *client, uint64_t number, uint64_t timeout);

/* `fields` are those of `end`. */
void commands_end(struct client *client, const json_t *fields, commands_end_handler *on_end);

/* Kills the command of a client that has gone. */
void commands_abandon(struct client *client);

/* Logs what the kernel has killed in a local sandbox's cgroup since the last look. */
void commands_check_memory(struct supervisor *supervisor);

/* Once no client is left. */
void commands_close_all(struct supervisor *supervisor);
