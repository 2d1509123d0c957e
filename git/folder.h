/*
 * The files of a git folder, which a sandbox may have prepared or may be changing. No symbolic link is
 * followed, only regular files are read, and each change is made under git's own lock file. Texts and lists
 * are in the arena.
 */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/slice.h"
#include "base/string_list.h"

struct git_folder {
    const char *root;     /* canonical */
    const char *path;     /* below the root, with a slash in front; or empty */
    bool is_for_any_user; /* what is made there can be changed by a container's user */
    int inotify;          /* gets a watch on each folder that is listed; 0 for none */
};

enum git_file_kind {
    GIT_FILE_ABSENT,
    GIT_FILE_REGULAR,
    GIT_FILE_LINK,     /* its content is its target */
    GIT_FILE_UNUSABLE, /* of another kind, too large, or unreadable. That is never taken for a removal. */
};

struct git_file {
    enum git_file_kind kind;
    struct slice content; /* a NUL follows it */
    bool is_executable;
    struct timespec modified; /* all zeros for the time of writing */
};

struct git_folder git_folder_in(struct git_folder folder, const char *name);

/* Where it is on the host. */
const char *git_folder_path(struct git_folder folder, const char *name);

/* As beneath_open. With O_CREAT, it makes the folders on the way. */
int git_folder_open(struct git_folder folder, const char *name, int flags);

bool git_folder_has(struct git_folder folder, const char *name);
bool git_folder_make(struct git_folder folder, const char *name);

/* The names of the folders, or of all else, directly in `name`. False if there may be more. */
MUST_USE bool git_folder_list(struct git_folder folder, const char *name, struct string_list *folders,
                              struct string_list *files);

/* Adds the path of each file below `name`, which starts with `name`. False if there may be more. */
MUST_USE bool git_folder_walk(struct git_folder folder, const char *name, struct string_list *files);

struct git_file git_folder_read(struct git_folder folder, const char *name);
struct git_file git_file_of(const char *text);

/* Writes the future content to NAME.lock. False if git holds that lock. Then the caller commits or unlocks.
 */
MUST_USE bool git_folder_lock(struct git_folder folder, const char *name, struct git_file fresh);
bool git_folder_commit(struct git_folder folder, const char *name, struct git_file fresh);
void git_folder_unlock(struct git_folder folder, const char *name);

/* All three steps, provided that the file is still as `expected`. That may be NULL. */
bool git_folder_replace(struct git_folder folder, const char *name, const struct git_file *expected,
                        struct git_file fresh);

/* With all that is in it. */
bool git_folder_remove(struct git_folder folder, const char *name);
