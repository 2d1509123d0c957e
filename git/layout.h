/* Finds a checkout's git folders, as gitrepository-layout(5) describes them. It runs no program. */
#pragma once

#include "git/folder.h"

/* The paths are canonical. */
struct git_layout {
    const char *top;    /* of the work tree; NULL if there is no checkout */
    const char *folder; /* has the work tree's HEAD and index; NULL if .git leads to no repository */
    const char *common; /* has the objects and refs. It differs for a linked worktree. */
    enum {
        GIT_AT_FOLDER,
        GIT_AT_FILE,
        GIT_AT_LINK
    } dot_git;
};

struct git_format {
    size_t id_size;
    bool has_reftable;
};

struct git_layout git_layout_at(const char *top);

/* The nearest checkout that has this folder in it, or is it. */
struct git_layout git_layout_around(const char *folder);

struct git_format git_layout_format(struct git_folder common);

/*
 * Whether the repository shows that the work tree is its own. An earlier sandbox may have written the .git,
 * to be given another of the user's repositories.
 */
bool git_layout_is_confirmed(const struct git_layout *layout);

/* Whether the index has this path of the work tree, or one below it. */
bool git_layout_tracks(const struct git_layout *layout, const char *path);

/* Whether the index has this file with the content that it has now. */
bool git_layout_has_content(const struct git_layout *layout, const char *path);

/* The paths below `common` of its folders of objects, and of its submodules', like "/objects". */
struct string_list git_layout_stores(const char *common);
