/* Visits what is in a folder that a sandbox may have filled: level by level, past no link, in a bounded time.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>

struct tree_entry {
    const char *root;
    const char *path; /* below the root, with a slash in front; valid during the call */
    const char *name;
    int parent; /* its folder, open */
    bool is_folder;
};

/* For a folder, returns whether to visit what is in it. */
typedef bool tree_visitor(const struct tree_entry *entry, void *context);

/* Returns whether it has seen everything. */
bool tree_walk(const char *root, int timeout_ms, tree_visitor *visit, void *context);

/* A link to one is none. */
bool tree_walk_is_folder(DIR *listing, const struct dirent *entry);
