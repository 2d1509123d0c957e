/* Reads git's index, as gitformat-index(5) describes it. */
#pragma once

#include "base/sha256.h"
#include "base/slice.h"

struct git_index_entry {
    struct slice path; /* valid during the call */
    struct slice id;
    uint32_t mode;
    uint32_t inode;
};

typedef void git_index_visitor(const struct git_index_entry *entry, void *context);

struct git_index {
    /* Of what is staged, without the times and inodes that any `git status` renews. */
    struct digest staged;
    /* It is whole, and no path leaves the work tree or enters a .git. Git checks that only when a path is
     * added. */
    bool is_safe;
    bool is_sparse;
    struct slice entries; /* with the header */
};

/* `id_size` is 20, or 32 for SHA-256. `visit` may be NULL. */
struct git_index git_index_read(struct slice bytes, size_t id_size, git_index_visitor *visit, void *context);

/*
 * A safe index without its extensions, in the arena. They are caches, and could make git see other entries
 * than were checked.
 */
struct slice git_index_write(const struct git_index *index, size_t id_size);
