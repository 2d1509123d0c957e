/* A sandbox's life, from outside its supervisor. Each function says why it fails. */
#pragma once

#include "sandbox/backend.h"

struct launch {
    json_t *record;
    pid_t supervisor;
    int tether;
};

/* Completes the spec, up to its digest. Nothing of the sandbox is made. */
MUST_USE bool launcher_prepare(struct spec *spec, const struct backend *backend);

/* Returns once the sandbox runs, or has been rolled back. Its name must be free. */
MUST_USE bool launcher_start(struct spec *spec, const struct backend *backend, struct launch *launch);

/*
 * Takes down a sandbox that is not detached, and waits until nothing of it runs. The record is still the
 * caller's.
 */
void launcher_finish(struct launch *launch);

/*
 * Gives a sandbox that is not detached its whole idle_timeout again. Returns false, once, if it has ended for
 * that already.
 */
MUST_USE bool launcher_keep_awake(const struct launch *launch);

/* As state_load, but waits for a start whose launcher has gone to finish or roll back. */
MUST_USE bool launcher_load_settled(const char *name, json_t **record);

/* Takes a sandbox down, or removes what is left of it. The caller holds its name's lock. */
MUST_USE bool launcher_remove(const json_t *record, const struct backend *backend);
