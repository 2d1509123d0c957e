/* Syncs the index, reflogs, hooks, and the state of a merge or a rebase. A file that it does not know never
 * crosses. */
#pragma once

#include "git/sync/pass.h"

void git_sync_files(const struct git_pair *pair);
