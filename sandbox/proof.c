#include "sandbox/proof.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define TIMEOUT_MS 120000
#define END_TIMEOUT_MS 20000

/* Empty at the end. Killing bwrap can leave a child of it that holds the socket, and so hides the end. */
static struct slice next_line(struct proof *proof)
{
    while (lines_peek(&proof->lines).length == 0) {
        if (!child_await_input(&proof->child, proof->report, TIMEOUT_MS) ||
            lines_fill(&proof->lines, proof->report) <= 0)
            return slice_of("");
    }
    return slice_trim(lines_await(&proof->lines, proof->report, 0));
}

bool proof_await(struct proof *proof, const char *mark, spec_check_handler *on_check, struct error *error)
{
    bool has_failed = false;

    proof->lines.limit = 4 * KIB;
    for (struct slice line; (line = next_line(proof)).length > 0;) {
        if (slice_equals(line, mark) && !has_failed)
            return true;
        struct slice word = slice_cut(&line, ' ');
        enum check_result result = slice_equals(word, "ok")     ? CHECK_HOLDS
                                   : slice_equals(word, "note") ? CHECK_NOTE
                                                                : CHECK_FAILS;

        has_failed |= result == CHECK_FAILS;
        proof->has_note |= result == CHECK_NOTE;
        if (on_check)
            on_check(result, arena_copy(line));
        else if (result == CHECK_FAILS)
            error_add(error, "the isolation check failed, so nothing was started. %.*s", SLICE_ARGS(line));
    }
    struct child_result result = proof_finish(proof);
    if (has_failed && on_check)
        error_add(error, "an isolation check failed, so nothing was started");
    if (!has_failed) {
        proof->errors = result.errors[0]
                            ? result.errors
                            : arena_format("it ended with status %d, and gave no reason", result.status);
        error_add(error, "the isolation check could not run, so nothing was started: %s", proof->errors);
    }
    return false;
}

void proof_resume_with(struct proof *proof, char byte)
{
    send(proof->input, &byte, 1, MSG_NOSIGNAL);
}

void proof_resume(struct proof *proof)
{
    proof_resume_with(proof, '\n');
}

void proof_dismiss(struct proof *proof)
{
    if (proof->input > 0)
        shutdown(proof->input, SHUT_WR);
}

struct child_result proof_finish(struct proof *proof)
{
    proof_dismiss(proof);
    struct child_result result = child_finish(&proof->child, END_TIMEOUT_MS);

    if (proof->input > 0 && proof->report != proof->input)
        close(proof->report);
    if (proof->input > 0)
        close(proof->input);
    proof->input = 0;
    lines_free(&proof->lines);
    return result;
}
