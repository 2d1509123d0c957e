/* Adopt or start: uses the sandbox of a spec's name if it runs with the same digest, and else starts one. */
#pragma once

#include "launcher/launcher.h"

struct adoption_rules {
    bool only_starts;     /* and never adopts one */
    bool only_adopts;     /* and never starts one */
    bool adopts_impaired; /* also one that is frozen or cut off */
    bool may_replace;     /* one that runs, and cannot be adopted */
};

enum adoption_result {
    ADOPTION_FAILED,
    ADOPTION_ADOPTED, /* of the launch, only `state` is of use */
    ADOPTION_STARTED,
};

/* After launcher_prepare. It locks the name meanwhile, so two calls at once make one sandbox. */
enum adoption_result adoption_adopt_or_start(struct launch *launch, struct adoption_rules rules,
                                             struct error *error);

/* The same, but it fails if a sandbox of that name runs. */
MUST_USE bool adoption_start_if_free(struct launch *launch, struct error *error);
