/* A sandbox's life, from outside its supervisor. */
#pragma once

#include "sandbox/backend.h"
#include "sandbox/log/log_tail.h"

struct launch {
    struct sandbox sandbox;            /* what the supervisor starts from */
    const struct sandbox_state *state; /* once it runs */
    struct log_tail tail;              /* from its start, unless it is detached */
    pid_t supervisor;
    int socket;       /* to the supervisor */
    bool has_stopped; /* the supervisor has said that nobody need wait for it */
};

/* Chooses the backend, and completes the spec up to its digest. Nothing of the sandbox is made. */
MUST_USE bool launcher_prepare(struct launch *launch, struct spec *spec, struct error *error);

/* Returns once the sandbox runs, or has been rolled back. Its name must be free. */
MUST_USE bool launcher_start(struct launch *launch, struct error *error);

/* Gives a notice for each published port, with its address and token. */
void launcher_notice_published(const struct sandbox_state *state);

/* Takes down a sandbox that is not detached, and waits until nothing of it runs. */
void launcher_finish(struct launch *launch);

/* Gives a sandbox that is not detached its whole idle_timeout again. Returns false, once, if it has ended for
 * that already. */
MUST_USE bool launcher_keep_alive(struct launch *launch);
