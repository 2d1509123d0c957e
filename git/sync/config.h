/* Syncs a config file, key by key. git/config_keys.h says which keys cross. */
#pragma once

#include "git/sync/pass.h"

/* `name` is "config" or "config.worktree". */
void git_sync_config(const struct git_pair *pair, const char *name);

/* What a repository that the sandbox has made starts with on the host. NULL if its own config is malformed.
 */
const char *git_sync_first_config(struct git_folder inside);
