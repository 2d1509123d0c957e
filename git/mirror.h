/*
 * A sandbox never gets the host's git folder. It gets a copy, which borrows the host's objects read-only, and
 * a sync carries changes both ways. Only what is known to be harmless reaches the host. Copy, plan and
 * baseline are a mirror. All of it is on disk, so any process can sync it, and a crash loses nothing.
 */
#pragma once

#include "git/plan.h"

/* Has the mirrors of one sandbox, in folders named 0, 1 and so on. */
const char *git_mirror_folder(const char *instance);

/* The usual place for a copy. */
const char *git_mirror_copy(const char *instance, size_t number);

/* Writes the plan, and fills the copy. */
MUST_USE bool git_mirror_make(const char *instance, size_t number, const struct git_plan *plan,
                              struct error *error);

/* Syncs each mirror once, and adds watches to `inotify`, unless that is 0. False if it should soon be
 * repeated. */
bool git_mirror_sync(const char *instance, int inotify);

/* Opens the host's git folders, so that git_mirror_follow can find them after a move. The list ends with -1.
 */
const int *git_mirror_open_hosts(const char *instance);

/* Changes each plan whose folder the user has moved or renamed. */
void git_mirror_follow(const char *instance, const int *hosts);

/* What the syncs so far have to tell the user. Each text is given once, and is safe for a terminal. */
struct string_list git_mirror_take_notes(const char *instance);

/* Makes git_mirror_finish wait until this process has ended. */
void git_mirror_hold(const char *instance);

/* Once the sandbox has ended. Syncs, removes each copy that holds nothing more, and returns the notes. */
struct string_list git_mirror_finish(const char *instance);

/* Finishes the mirrors of all sandboxes that are gone, with notices. Returns how many sandboxes those were.
 */
size_t git_mirror_recover(void);
