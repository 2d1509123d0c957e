/*
 * A command or a file call, from the client's side. Each is announced to the supervisor, which logs it or
 * refuses it, and counts the sandbox as in use until its socket closes.
 */
#pragma once

#include "sandbox/control/control.h"
#include "sandbox/state.h"

#define OPERATION_EXEC "exec"

/* The reasons in the supervisor's own records, beside `frozen`. */
#define OPERATION_BLOCKED_COMMAND "blocked_command"
#define OPERATION_PATH_ESCAPE "path_escape"
#define OPERATION_NOT_MOUNTED "not_mounted"
#define OPERATION_READ_ONLY "read_only"

struct operation_request {
    const char *name;
    const char *reason;           /* why it is refused; NULL if it may go ahead */
    struct string_list subject;   /* the command, or the path */
    struct string_list variables; /* a command's, which are only searched for a secret's value */
    uint32_t timeout;             /* of a command, in seconds; 0 for none */
    bool has_terminal;
};

struct operation {
    int socket;      /* -1 if it may not go ahead */
    uint64_t number; /* of a command */
    bool is_blocked; /* by the policy's block_if_contains */
    bool is_frozen;  /* the sandbox is, since the operation began */
    bool has_timed_out;

    /* From operation_end. */
    bool is_confirmed; /* the supervisor has answered, so the sandbox still runs */
    uint64_t killed;   /* processes that a lost command had left */
    uint64_t memory_kills;
    struct string_list vanishing; /* paths that it has made outside the mounts */
};

MUST_USE bool operation_begin(struct operation *operation, const struct sandbox_state *state,
                              struct operation_request request, struct error *error);

typedef void operation_notice_handler(void *context, enum control_type type, const char *text);

/* Passes on what the supervisor has sent meanwhile: to `take`, or without that, as notices. */
void operation_take_notices(struct operation *operation, operation_notice_handler *take, void *context);

/* Whether the supervisor has let go of it, as it does when the sandbox begins to end. */
bool operation_is_cut_short(const struct operation *operation);

enum operation_ending {
    OPERATION_FINISHED,
    OPERATION_LOST,      /* all its processes are killed */
    OPERATION_ABANDONED, /* the same, after a grace */
};

/* For a command. Returns once the log has every record that is due. */
void operation_end(struct operation *operation, int status, enum operation_ending ending);
