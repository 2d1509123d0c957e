/* What a sandbox sees of the host's files, and what stays out of its hands within that. */
#pragma once

#include "base/error.h"
#include "base/string_list.h"

#define MOUNTS_MAX 200

/* From the least guarded to the most. */
enum mount_access {
    MOUNT_WRITABLE,
    MOUNT_READ_ONLY,
    MOUNT_HIDDEN, /* its stand-in, or else /dev/null, is in its place */
    MOUNT_TMPFS,  /* nothing of the host's; its source is the word "tmpfs" */
};

struct mount {
    const char *source; /* canonical */
    const char *target;
    enum mount_access access;
    bool is_guard;   /* ours, inside one that was asked for */
    bool is_private; /* made for this instance, so its source does not count in the digest */
    bool is_implied; /* it follows from what is on the host, and does not count in the digest */
    bool is_policy_file;
    uint64_t size;          /* of a tmpfs */
    const char *given;      /* the source as the operator wrote it, if they did */
    const char *stand_in;   /* of a hidden one: an empty file or folder of the host */
    const char *git_folder; /* the host's, if the source is the sandbox's copy of it */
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

/* The mount that shows at this place in the sandbox, leaving guards aside; or NULL. */
const struct mount *mounts_showing_at(const struct mounts *mounts, const char *target);

/* The places in the sandbox at which a canonical path of the host shows with this access. */
struct string_list mounts_places_of(const struct mounts *mounts, const char *path, enum mount_access access);

/* Puts a copy of `guard` on its source, wherever that shows with more access. */
void mounts_cover(struct mounts *mounts, struct mount guard);

/* Keeps the sandbox from renaming or removing this folder, and those on the way to it. */
void mounts_pin(struct mounts *mounts, const char *folder);

/*
 * The last step. Makes the policy files read-only wherever they could be written, hides the log and the
 * files with a gateway's secrets, and puts parents before children. `audit_path` may be NULL.
 */
MUST_USE bool mounts_guard(struct mounts *mounts, struct string_list policy_files, const char *audit_path,
                           struct string_list secret_files, struct error *error);

/* After mounts_guard: whether the sandbox could have changed the file at this absolute path. */
bool mounts_expose(const struct mounts *mounts, const char *path);
