/* What the parts of one sync share. Only they, and git/mirror.c, include this. */
#pragma once

#include "git/baseline.h"
#include "git/plan.h"
#include "git/reftable.h"

struct git_pass {
    const struct git_plan *plan;
    struct git_baseline baseline;
    struct git_reftable reftable;
    json_t *notes; /* for the user, as keys, so that each is said once */
    bool is_last;  /* the sandbox has ended */
    bool gives_up; /* it is the last try, too: a ref that cannot be updated is saved under another name */
    bool should_repeat; /* something was locked, or changed meanwhile */
    bool is_incomplete; /* the copy has commits or refs that the host has not */
    bool has_settled;
};

/* A git folder on both sides: a repository, a submodule's, or that of a linked worktree. */
struct git_pair {
    struct git_pass *pass;
    struct git_folder host;
    struct git_folder inside;
    const struct git_pair *repository; /* itself, unless it is a linked worktree's */
    size_t id_size;
    bool has_reftable;
    bool has_work_tree; /* one that the sandbox works in. Otherwise its HEAD and index stay the host's. */
};

/* The file that tells a copy from a repository that `git init` has made in its place. */
#define GIT_PASS_MARK "postern-mirror"

#define GIT_PASS_NOTES_MAX 50

PRINTF_LIKE(2) void git_pass_note(struct git_pass *pass, const char *format, ...);

/* As the user would name a file of the pair, like .git/modules/lib/config. */
const char *git_pair_name(const struct git_pair *pair, const char *file);

/* The name of one of its sections in the baseline. */
const char *git_pair_section(const struct git_pair *pair, const char *topic);

/* Whether the copy still has what makes it a repository. */
bool git_pair_is_intact(const struct git_pair *pair);

/* The same before the host loses something. It waits a moment first, for an `rm -rf .git` to get further. */
bool git_pair_means_removals(const struct git_pair *pair);

/* Call after reading what is to cross, and before writing it. So no ref or index ever names a missing object.
 */
MUST_USE bool git_pair_export_objects(const struct git_pair *pair);
MUST_USE bool git_pair_import_objects(const struct git_pair *pair);
