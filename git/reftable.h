/*
 * The refs of a host's repository that keeps them in reftables. The host's git reads and changes them, from a
 * folder of ours that links to the tables and the objects. So it never sees the repository's own config or
 * hooks.
 */
#pragma once

#include "git/refs.h"

struct git_reftable {
    const char *program;
    const char *view; /* that folder */
};

/* `tables` holds the folder `reftable`, and `common` the objects. Only one view can be in use at a time. */
MUST_USE bool git_reftable_open(const struct git_reftable *reftable, struct git_folder tables,
                                struct git_folder common, size_t id_size);

/* Both are as in git/refs.h. The stash is left out: it is a reflog, and removing its ref would drop every
 * entry. */
json_t *git_reftable_read(const struct git_reftable *reftable);
void git_reftable_update(const struct git_reftable *reftable, struct git_ref_update *updates, size_t count);

MUST_USE bool git_reftable_push_stash(const struct git_reftable *reftable, const char *id,
                                      const char *subject);
