/* Syncs which linked worktrees a repository has. The files that say where each one is are written, never
 * copied. */
#pragma once

#include "git/sync/pass.h"

/* Calls `sync_worktree` for each that both sides have afterwards. */
void git_sync_worktrees(const struct git_pair *repository,
                        void (*sync_worktree)(const struct git_pair *worktree));
