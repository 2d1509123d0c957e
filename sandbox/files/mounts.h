/* What a sandbox sees of the host's files, and what stays out of its hands within that. */
#pragma once

#include "base/error.h"
#include "base/string_list.h"

#define MOUNTS_MAX 200

/* From the least guarded to the most. */
enum mount_access {
    MOUNT_WRITABLE,
    MOUNT_READ_ONLY,
    MOUNT_HIDDEN, /* a file with /dev/null in its place */
    MOUNT_TMPFS,  /* nothing of the host's; its source is the word "tmpfs" */
};

struct mount {
    const char *source; /* canonical */
    const char *target;
    enum mount_access access;
    bool is_guard;     /* ours, inside one that was asked for */
    bool is_private;   /* made for this instance, so its source does not count in the digest */
    uint64_t size;     /* of a tmpfs */
    const char *given; /* the source as the operator wrote it, if they did */
};

/* All zeros is empty. */
struct mounts {
    struct mount *items;
    size_t count;
};

/* For what the operator names. A NULL target is the source's own path. */
MUST_USE bool mounts_add(struct mounts *mounts, const char *source, const char *target,
                         enum mount_access access, struct error *error);

MUST_USE bool mounts_add_tmpfs(struct mounts *mounts, const char *target, uint64_t size, struct error *error);

/* Without mounts_add's checks, for a source that Postern chose. */
void mounts_append(struct mounts *mounts, struct mount mount);

/*
 * The last step. Makes git's hooks and config, and the policy file, read-only wherever they could be written,
 * hides the log and the gateway's token, and puts parents before children. Each path may be NULL.
 */
MUST_USE bool mounts_guard(struct mounts *mounts, const char *policy_path, const char *audit_path,
                           const char *token_path, struct error *error);

/* After mounts_guard: whether the sandbox could have changed the file at this absolute path. */
bool mounts_expose(const struct mounts *mounts, const char *path);
