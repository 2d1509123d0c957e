/* The flags that describe a sandbox, which `run`, `up` and `doctor` share. */
#pragma once

#include "cli/gateway_client.h"
#include "cli/presets.h"
#include "common/policy_source.h"
#include "sandbox/backend.h"

#define SANDBOX_OPTIONS_HELP \
    POLICY_SOURCE_HELP \
    PRESETS_HELP \
    "  --image IMAGE          use Docker and this image; without it, bubblewrap and this machine's " \
    "programs\n" \
    "  --workspace DIR        the folder to work in, which the sandbox can write\n" \
    "  --mount SRC:DST[:ro]   also mount SRC at DST; may be repeated\n" \
    "  --env NAME[=VALUE]     set a variable, or pass on yours; may be repeated\n" \
    "  --tools                (local) mount the tools on your PATH read-only: pyenv, nvm, cargo, ~/.local\n" \
    "  --home NAME            keep the sandbox's home folder between runs, under this name\n" \
    "  --user root|UID[:GID]  (Docker) run as this user, and not as you\n" \
    "  --publish [HOST:]PORT  reach the sandbox's PORT from host port HOST, with a token; may be repeated\n" \
    "  --publish-address IP   publish there (default: 127.0.0.1)\n" \
    "  --audit FILE           append the audit log to FILE (default: one in the state folder)\n" \
    "  --metrics ADDR         serve the sidecar's /metrics and /healthz at this address of the " \
    "host\n" GATEWAY_CHOICE_HELP

struct sandbox_options {
    struct policy_source source;
    const char *image;
    const char *workspace;
    struct flag_list mounts;
    struct flag_list variables;
    bool has_tools;
    const char *home;
    const char *user;
    struct flag_list ports;
    const char *publish_address;
    const char *audit;
    const char *metrics;
    struct flag_list presets;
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
    {"metrics", .value = &(options)->metrics}
/* clang-format on */

/*
 * Fills a zeroed spec, or says why not; either way the caller frees it. Without a name, the sandbox is for
 * one command, and gets a random one. The state must be open.
 */
MUST_USE bool sandbox_options_to_spec(const struct sandbox_options *options, const char *name,
                                      struct spec *spec);

void sandbox_options_free(struct sandbox_options *options);
