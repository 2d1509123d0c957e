/* A reflog is all that holds on to some commits, so the sandbox takes nothing from the host's unnoticed. */
#pragma once

#include "git/sync/pass.h"

#define GIT_STASH_LOG "logs/refs/stash"

/* The host's lines, and then those that only the sandbox has. */
struct slice git_reflogs_join(struct slice host, struct slice inside);

/* Before the copy gets the host's list of stashes: notes which of them the user has made. */
void git_reflogs_note_stashes(const struct git_pair *pair, struct slice host, struct slice inside);

/* Before the host gets the sandbox's: names those of the user's that it lacks. */
void git_reflogs_tell_of_dropped(const struct git_pair *pair, struct slice host, struct slice inside);
