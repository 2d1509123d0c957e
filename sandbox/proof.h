/* Reads a postern-init's report, and lets it go on only while every check holds. */
#pragma once

#include "base/error.h"
#include "sandbox/spec.h"
#include "system/child.h"
#include "system/lines.h"

/* A running postern-init, or the `docker` command that is attached to it. Set the first three. */
struct proof {
    struct child child;
    int input;  /* its standard input; all zeros is no init */
    int report; /* its standard output, which may be the same socket */
    struct lines lines;
    bool has_note;
    const char *errors; /* after a failure: what the child said, if no check explains it */
};

/* Reads up to "pause" or "end". Each check goes to `on_check`; without that, the failed ones go to the error.
 */
MUST_USE bool proof_await(struct proof *proof, const char *mark, spec_check_handler *on_check,
                          struct error *error);

/* Ends a pause. */
void proof_resume(struct proof *proof);
void proof_resume_with(struct proof *proof, char byte);

/* Closes its input, which makes it exit. Both are safe to repeat. */
void proof_dismiss(struct proof *proof);
struct child_result proof_finish(struct proof *proof);
