#include "sandbox/proof.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define TIMEOUT_MS 120000
#define END_TIMEOUT_MS 30000

bool proof_await(struct proof *proof, const char *mark, spec_check_handler *on_check, struct error *error)
{
    bool has_failed = false;

    proof->lines.limit = 4 * KIB;
    for (struct slice line;
         (line = slice_trim(lines_await(&proof->lines, proof->report, TIMEOUT_MS))).length;) {
        if (slice_equals(line, mark) && !has_failed)
            return true;
        bool holds = slice_equals(slice_cut(&line, ' '), "ok");
        has_failed |= !holds;
        if (on_check)
            on_check(holds, arena_copy(line));
        else if (!holds)
            error_add(error, "the isolation check failed, so nothing was started. %.*s", SLICE_ARGS(line));
    }
    const char *errors = proof_finish(proof).errors;
    if (!has_failed) {
        proof->errors = errors;
        error_add(error, "the isolation check could not run, so nothing was started: %s",
                  errors[0] ? errors : "it ended and gave no reason");
    }
    return false;
}

void proof_resume(struct proof *proof)
{
    send(proof->input, "\n", 1, MSG_NOSIGNAL);
}

void proof_dismiss(struct proof *proof)
{
    if (proof->input > 0)
        shutdown(proof->input, SHUT_WR);
}

struct child_result proof_finish(struct proof *proof)
{
    proof_dismiss(proof);
    struct child_result result = child_finish_within(&proof->child, END_TIMEOUT_MS);

    if (proof->input > 0 && proof->report != proof->input)
        close(proof->report);
    if (proof->input > 0)
        close(proof->input);
    proof->input = 0;
    lines_free(&proof->lines);
    return result;
}
