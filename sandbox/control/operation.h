/*
 * A command or a file call, from the client's side. Each is announced to the supervisor, which logs it or
 * refuses it, and counts the sandbox as in use until its socket closes.
 */
#pragma once

#include "sandbox/state.h"

#define OPERATION_EXEC "exec"

/* The reasons in the supervisor's own records, beside `frozen`. */
#define OPERATION_BLOCKED_COMMAND "blocked_command"
#define OPERATION_PATH_ESCAPE "path_escape"
#define OPERATION_NOT_MOUNTED "not_mounted"
#define OPERATION_READ_ONLY "read_only"

struct operation {
    int socket;      /* -1 if it may not go ahead */
    bool is_blocked; /* by the policy's block_if_contains */
    bool is_frozen;  /* the sandbox is, since the operation began */
};

/* `reason` is NULL, or why the caller has refused it already. `subject` is the command, or the path. */
MUST_USE bool operation_begin(struct operation *operation, const struct sandbox_state *state,
                              const char *name, const char *reason, struct string_list subject,
                              struct error *error);

/* Passes on what the supervisor has sent meanwhile. */
void operation_take_notices(struct operation *operation);

/* For a command. Returns once the log has every record that is due. */
void operation_end(struct operation *operation, int status, bool has_timed_out);
