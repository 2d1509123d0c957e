/*
 * What the host and the sandbox each had at the last sync, by which a sync tells who has changed what. It has
 * sections of keys. A value is a text without a line break, and an empty one stands for absence.
 */
#pragma once

#include <jansson.h>

#include "base/string_list.h"
#include "git/folder.h"

enum git_change {
    GIT_CHANGED_NOWHERE = 0,
    GIT_CHANGED_ON_HOST = 1,
    GIT_CHANGED_INSIDE = 2,
    GIT_CHANGED_ON_BOTH = 3,
};

struct git_baseline {
    json_t *sections;
    bool has_changed;
};

/* A missing file is an empty baseline. False for one that cannot be read. */
MUST_USE bool git_baseline_load(struct git_baseline *baseline, struct git_folder folder);

/* Also frees it. */
MUST_USE bool git_baseline_save(struct git_baseline *baseline, struct git_folder folder);

/* Its keys, and those of two objects that may be NULL: each once, in order, in the arena. */
struct string_list git_baseline_keys(const struct git_baseline *baseline, const char *section, json_t *host,
                                     json_t *inside);

bool git_baseline_has(const struct git_baseline *baseline, const char *section);
enum git_change git_baseline_compare(const struct git_baseline *baseline, const char *section,
                                     const char *key, const char *host, const char *inside);
void git_baseline_note(struct git_baseline *baseline, const char *section, const char *key, const char *host,
                       const char *inside);

/* Sections are named by a folder's path, a slash and more. This drops those of one folder, and of all below
 * it. */
void git_baseline_forget(struct git_baseline *baseline, const char *folder);
