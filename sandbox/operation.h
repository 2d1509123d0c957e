/*
 * Each command and file call is announced to the supervisor, which logs it or refuses it, and counts the
 * sandbox as in use until the visit's socket closes.
 *
 * CONTROL_VISIT comes with a strings file. Its first list is the operation and, for a file call that is
 * refused, the reason. Its second is the command, or the path. CONTROL_LEAVE ends a command's visit, and is
 * answered as a sync.
 */
#pragma once

#include "base/string_list.h"
#include "sandbox/control.h"

#define VISIT_EXEC "exec"
#define VISIT_ANSWER_MAX 512

/* The reasons of the supervisor's own records, beside `frozen`. */
#define VISIT_BLOCKED_COMMAND "blocked_command"
#define VISIT_PATH_ESCAPE "path_escape"
#define VISIT_NOT_MOUNTED "not_mounted"
#define VISIT_READ_ONLY "read_only"

struct visit {
    int fd; /* -1 if it may not go ahead */
    enum control_answer answer;
    const char *failure; /* NULL if it may */
};

struct visit_leave {
    char request; /* CONTROL_LEAVE */
    uint8_t status;
    bool has_timed_out;
};

/* `reason` is NULL, or why the caller has refused it already. */
struct visit visit_begin(const json_t *record, const char *operation, const char *reason,
                         struct string_list subject);

/* Says what the supervisor has sent meanwhile, and keeps `is_frozen` up to date. */
void visit_take_notices(const struct visit *visit, bool *is_frozen);

/* Returns once the log has every record that is due. */
void visit_leave(struct visit *visit, int status, bool has_timed_out);
