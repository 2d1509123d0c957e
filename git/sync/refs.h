/* Syncs refs and HEAD. If both sides have moved a ref, the host's value stays, and the sandbox's is saved. */
#pragma once

#include "git/sync/pass.h"

void git_sync_refs(const struct git_pair *pair);

/* For the detached HEAD of a worktree that ends with the sandbox. */
void git_sync_save_head(const struct git_pair *worktree);
