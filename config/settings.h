/* What stands beside the network policy: what a sandbox has, and what it may use. */
#pragma once

#include "base/string_list.h"
#include "policy/policy.h"

#define SETTINGS_LIST_MAX 1000
#define PUBLISHED_PORTS_MAX 16

/* 0 is the backend's default. */
struct resources {
    uint64_t memory;
    uint32_t millicpus;
    uint32_t processes;
    uint32_t open_files;
};

enum workspace_layout {
    LAYOUT_PLAIN,
    LAYOUT_DEERFLOW,
};

enum permit {
    PERMIT_DEBUGGERS,
    PERMIT_BROWSERS,
    PERMIT_COUNT
};

struct mount_setting {
    const char *source; /* NULL for a tmpfs */
    const char *target; /* absolute, or "~" and more for the sandbox's home folder */
    bool is_read_only;
    uint64_t size; /* of a tmpfs */
};

struct mount_settings {
    struct mount_setting *items;
    size_t count;
};

struct port_setting {
    uint16_t inside;
    uint16_t outside; /* 0 for any */
};

struct port_settings {
    struct port_setting items[PUBLISHED_PORTS_MAX];
    size_t count;
};

/*
 * config/keys.c declares each field's key. What was not given is zero, and 0 turns a limit off. Times are in
 * seconds. Texts and lists are in the arena.
 */
struct settings {
    struct string_list presets;
    const char *gateway_url;
    const char *token_path;
    struct port_settings ports;
    const char *publish_address;
    const char *metrics_address;

    char image[POLICY_IMAGE_SIZE];
    bool has_tools;
    const char *workspace;
    enum workspace_layout layout;
    struct mount_settings mounts;
    const char *home;
    struct string_list environment; /* NAME=VALUE; a later entry wins */
    const char *user;               /* "root", or UID:GID */
    const char *runtime;

    struct resources resources;
    bool permits[PERMIT_COUNT];
    uint32_t idle_timeout;
    uint32_t command_timeout;
    struct string_list blocked;
    uint32_t freeze_after;

    const char *audit_path;
    uint64_t audit_limit;
    bool audits_files;
    bool audits_arguments;

    const char *name;
    struct string_list command;
    struct string_list labels; /* NAME=VALUE; a later entry wins */
    struct string_list quiet_rules;
    struct string_list ssh_hosts;
    struct string_list hidden;
    const char *workdir;
    bool is_workspace_only;
};
