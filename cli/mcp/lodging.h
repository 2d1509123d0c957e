/* The sandbox in which a client's tools work: started at their first use, or one that ran already. */
#pragma once

#include "sandbox/launcher.h"

/* Set `spec`, and leave the rest zero. */
struct lodging {
    struct spec *spec;
    struct launch launch; /* its record is NULL until there is a sandbox */
    bool is_prepared;
    bool is_own;
    bool is_beyond_help;
    bool has_restarted; /* the caller clears it once the model knows */
};

/* Returns NULL once there is a sandbox, or else words for the model. The operator's go to standard error. */
MUST_USE const char *lodging_enter(struct lodging *lodging);

/* Takes the sandbox down, if it was started here. */
void lodging_leave(struct lodging *lodging);
