/* The flags that describe a sandbox, which `run`, `up` and `doctor` share. */
#pragma once

#include "cli/approvals/gateway_client.h"
#include "config/policy_source.h"
#include "launcher/presets.h"
#include "sandbox/backend.h"

/* clang-format off */
#define SANDBOX_OPTIONS_HELP \
    "Network:\n" \
    POLICY_SOURCE_HELP \
    PRESETS_HELP \
    GATEWAY_CHOICE_HELP \
    "  --publish [HOST:]PORT  reach the sandbox's PORT from host port HOST, with a token; may be repeated\n" \
    "  --publish-address IP   publish there (default: 127.0.0.1)\n" \
    "  --metrics ADDR         serve the sidecar's /metrics and /healthz at this address of the host\n" \
    "Programs and files:\n" \
    "  --image IMAGE          use Docker and this image; without it, bubblewrap and this machine's programs\n" \
    "  --tools                (local) mount the tools on your PATH read-only: pyenv, nvm, cargo, ~/.local\n" \
    "  --workspace DIR        the folder to work in, which the sandbox can write\n" \
    "  --layout deerflow      mount its uploads, workspace and outputs folders under /mnt/user-data instead\n" \
    "  --mount SRC:DST[:ro]   also mount SRC at DST; may be repeated\n" \
    "  --tmpfs DST:SIZE       also mount an empty folder in memory; may be repeated\n" \
    "  --home NAME            keep the sandbox's home folder between runs, under this name\n" \
    "  --env NAME[=VALUE]     set a variable, or pass on yours; may be repeated\n" \
    "  --user root|UID[:GID]  (Docker) run as this user, and not as you\n" \
    "Limits:\n" \
    "  --memory SIZE, --cpus N, --processes N, --open-files N\n" \
    "  --timeout TIME         end each command after this long, like 90 or 15m\n" \
    "  --idle-timeout TIME    end the sandbox when nobody has used it for this long\n" \
    "  --permit WHAT          debuggers (ptrace), or (local) browsers (user namespaces); may be repeated\n" \
    "  --block TEXT           refuse a command that contains TEXT; may be repeated\n" \
    "  --freeze-after N       freeze the sandbox at its Nth violation\n" \
    "Log:\n" \
    "  --audit FILE           append the audit log to FILE (default: one in the state folder)\n" \
    "  --audit-files          also log what changes in the workspace\n" \
    "  --audit-arguments      also log each command's arguments, which may hold secrets\n" \
    "Other:\n"
/* clang-format on */

/* The flags that stand for a key of the file, and go through its reader. */
enum setting_flag {
    FLAG_LAYOUT,
    FLAG_TMPFS,
    FLAG_MEMORY,
    FLAG_CPUS,
    FLAG_PROCESSES,
    FLAG_OPEN_FILES,
    FLAG_TIMEOUT,
    FLAG_IDLE_TIMEOUT,
    FLAG_PERMIT,
    FLAG_BLOCK,
    FLAG_FREEZE_AFTER,
    SETTING_FLAG_COUNT
};

struct sandbox_options {
    struct policy_source source;
    const char *image;
    const char *workspace;
    struct string_list mounts;
    struct string_list variables;
    bool has_tools;
    const char *home;
    const char *user;
    struct string_list ports;
    const char *publish_address;
    const char *audit;
    const char *metrics;
    struct string_list presets;
    struct string_list settings[SETTING_FLAG_COUNT];
    bool audits_files;
    bool audits_arguments;
    struct gateway_choice gateway;
};

/* clang-format off */
#define SANDBOX_OPTIONS_FLAGS(options) \
    POLICY_SOURCE_FLAGS(&(options)->source), \
    {"image", .value = &(options)->image}, \
    {"workspace", .value = &(options)->workspace}, \
    {"mount", .list = &(options)->mounts}, \
    {"env", .list = &(options)->variables}, \
    {"tools", .is_set = &(options)->has_tools}, \
    {"home", .value = &(options)->home}, \
    {"user", .value = &(options)->user}, \
    {"publish", .list = &(options)->ports}, \
    {"publish-address", .value = &(options)->publish_address}, \
    {"audit", .value = &(options)->audit}, \
    {"preset", .list = &(options)->presets}, \
    GATEWAY_CHOICE_FLAGS(&(options)->gateway), \
    {"layout", .list = &(options)->settings[FLAG_LAYOUT]}, \
    {"tmpfs", .list = &(options)->settings[FLAG_TMPFS]}, \
    {"memory", .list = &(options)->settings[FLAG_MEMORY]}, \
    {"cpus", .list = &(options)->settings[FLAG_CPUS]}, \
    {"processes", .list = &(options)->settings[FLAG_PROCESSES]}, \
    {"open-files", .list = &(options)->settings[FLAG_OPEN_FILES]}, \
    {"timeout", .list = &(options)->settings[FLAG_TIMEOUT]}, \
    {"idle-timeout", .list = &(options)->settings[FLAG_IDLE_TIMEOUT]}, \
    {"permit", .list = &(options)->settings[FLAG_PERMIT]}, \
    {"block", .list = &(options)->settings[FLAG_BLOCK]}, \
    {"freeze-after", .list = &(options)->settings[FLAG_FREEZE_AFTER]}, \
    {"audit-files", .is_set = &(options)->audits_files}, \
    {"audit-arguments", .is_set = &(options)->audits_arguments}, \
    {"metrics", .value = &(options)->metrics}
/* clang-format on */

enum sandbox_purpose {
    FOR_ONE_COMMAND, /* in the working directory, unless a workspace is named */
    FOR_A_CHECK,
    FOR_A_CLIENT, /* it lasts as long as this process */
    FOR_KEEPS,
};

/*
 * Fills a zeroed spec, or says why not; either way the caller frees it. Without a name, it gets a random one.
 * The state must be open.
 */
MUST_USE bool sandbox_options_to_spec(const struct sandbox_options *options, enum sandbox_purpose purpose,
                                      const char *name, struct spec *spec);

void sandbox_options_free(struct sandbox_options *options);
