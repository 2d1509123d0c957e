/* The keys of the policy file that stand beside `network`: what a sandbox has, and what it may use. */
#pragma once

#include "config/config.h"

#define SETTINGS_LIST_MAX 1000

/* All zeros is empty. It owns its texts. */
struct texts {
    char **items;
    size_t count;
};

/* 0 is the backend's default. */
struct resources {
    uint64_t memory;
    uint32_t millicpus;
    uint32_t processes;
    uint32_t open_files;
};

enum permit {
    PERMIT_DEBUGGERS,
    PERMIT_BROWSERS,
    PERMIT_COUNT
};

/* How each is written, in order, and then NULL. */
extern const char *const settings_permit_words[];

struct mount_setting {
    char *source; /* NULL for a tmpfs */
    char *target;
    bool is_read_only;
    uint64_t size; /* of a tmpfs */
};

/* All zeros is the defaults. Times are in seconds, and 0 turns a limit off. */
struct settings {
    char *workspace;
    bool has_deerflow_layout;
    struct mount_setting *mounts;
    size_t mount_count;
    struct texts environment; /* NAME=VALUE */
    struct resources resources;
    bool permits[PERMIT_COUNT];
    uint32_t idle_timeout;
    uint32_t command_timeout;
    struct texts blocked;
    uint32_t freeze_after;
    bool audits_files;
    bool audits_arguments;
};

/* For the table of the file's outer keys. */
#define SETTINGS_KEYS \
    "workspace", "layout", "mounts", "environment", "resources", "permit", "idle_timeout", "commands", \
        "freeze_after", "audit_files", "audit_arguments"

/* Reads the setting of this name, which may also be one within `resources` or `commands`, or `tmpfs`. */
void settings_read(struct config *config, const char *key, const struct setting *setting,
                   struct settings *settings);

/* The same for the value of a flag, such as "--memory". */
void settings_read_flag(const char *flag, const char *key, const char *value, struct settings *settings,
                        struct problems *problems);

void settings_free(struct settings *settings);
