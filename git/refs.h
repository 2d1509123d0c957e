/* A repository's refs, loose and packed, and its HEAD. A value is an object's id, or "ref: " and a name. */
#pragma once

#include <jansson.h>

#include "git/folder.h"

/* Stands for a ref that is there and makes no sense. It is neither copied nor taken for removed. */
#define GIT_REF_UNUSABLE "?"

/* An absent ref has an empty value. */
struct git_ref_update {
    const char *name;
    const char *old;
    const char *fresh;
    bool is_done;
};

/* As git-check-ref-format(1) has it, and below refs/. */
bool git_refs_is_name(struct slice name);

bool git_refs_is_id(struct slice value);

/* An object of names and values, which need not be UTF-8. NULL if some could not be read. */
json_t *git_refs_read(struct git_folder folder);

/* Makes each update whose ref still has its old value, and is not locked. */
void git_refs_update(struct git_folder folder, struct git_ref_update *updates, size_t count);

/* The same in one file, for a repository that nobody uses yet. It leaves symbolic refs and HEAD undone. */
void git_refs_pack(struct git_folder folder, struct git_ref_update *updates, size_t count);
