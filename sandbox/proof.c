#include "sandbox/proof.h"

#include "program/message.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define TIMEOUT_MS 120000
#define END_TIMEOUT_MS 30000

void proof_show(bool holds, const char *text)
{
    printf("%-8s%s\n", holds ? "ok" : "FAILED", arena_printable(text));
    fflush(stdout);
}

bool proof_await(struct proof *proof, const char *mark, bool shows_checks)
{
    bool has_failed = false;

    proof->lines.limit = 4 * KIB;
    for (struct slice line;
         (line = slice_trim(lines_await(&proof->lines, proof->report, TIMEOUT_MS))).length;) {
        if (slice_equals(line, mark) && !has_failed)
            return true;
        bool holds = slice_equals(slice_cut(&line, ' '), "ok");
        has_failed |= !holds;
        if (shows_checks)
            proof_show(holds, arena_copy(line));
        else if (!holds)
            message("the sandbox is not tight, so nothing was started. %.*s", SLICE_ARGS(line));
    }
    const char *errors = proof_finish(proof).errors;
    if (!has_failed) {
        proof->errors = errors;
        message("the sandbox's probe could not run, so nothing was started: %s",
                errors[0] ? errors : "it ended without a word");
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
