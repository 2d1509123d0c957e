/* The supervisor's side of visit.h: judges and logs each command and file call. */
#pragma once

#include "sandbox/supervisor/context.h"

/* All zeros until its visit begins. */
struct guest {
    bool is_admitted;
    uint64_t command; /* its number in this sandbox; 0 for a file call */
    uint64_t began_at;
    bool has_left;
};

/* Unless the answer is CONTROL_DONE, `words` says why. */
enum control_answer visits_begin(struct supervisor *supervisor, struct guest *guest, int strings,
                                 char words[VISIT_ANSWER_MAX]);

/* The same for the command that starts with the sandbox, before it does. Says why it fails. */
MUST_USE bool visits_admit_service(struct supervisor *supervisor);

/* Logs a command's end, once. `leave` is NULL if its caller has vanished. */
void visits_end(struct supervisor *supervisor, struct guest *guest, const struct visit_leave *leave);
