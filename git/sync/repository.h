/* Syncs a repository, with its linked worktrees and its submodules. */
#pragma once

#include "git/sync/pass.h"

void git_sync_repository(struct git_pass *pass, struct git_folder host, struct git_folder inside,
                         bool has_work_tree);
