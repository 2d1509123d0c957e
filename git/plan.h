/* What one mirror joins, as its file has it. docs/git.md says what a mirror is. */
#pragma once

#include "base/error.h"
#include "git/folder.h"

#define GIT_PLAN_VERSION 1

struct git_plan {
    const char *host; /* the host's git folder, which all its worktrees have in common */
    const char *copy; /* the sandbox's, as the host sees it */
    const char *copy_inside;
    const char *program; /* the host's git, for reftables; or NULL */

    /* Pairs of a work tree that the sandbox works in, or another folder that it can write, and its place
     * inside. */
    struct string_list work_trees;
    bool has_main_work_tree;

    /* Pairs of a path below `host`, like "/objects", and the place where it is mounted read-only. */
    struct string_list mounted_stores;
};

MUST_USE bool git_plan_save(const struct git_plan *plan, struct git_folder folder);
MUST_USE bool git_plan_load(struct git_plan *plan, struct git_folder folder);

/* Also one that cannot be loaded, as it is from a later Postern. */
bool git_plan_exists(struct git_folder folder);
void git_plan_remove(struct git_folder folder);

/* NULL if it is not mounted. */
const char *git_plan_store(const struct git_plan *plan, const char *path);

/* Both give NULL for a path in none of the work trees. */
const char *git_plan_path_inside(const struct git_plan *plan, const char *on_host);
const char *git_plan_path_on_host(const struct git_plan *plan, const char *inside);
