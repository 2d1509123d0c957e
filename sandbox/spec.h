/* What a sandbox is to be, and the digest by which two of them are compared. */
#pragma once

#include "approval/client/gateway_endpoint.h"
#include "audit/record.h"
#include "channel/channel.h"
#include "config/settings.h"
#include "net/socket_address.h"
#include "sandbox/files/mounts.h"
#include "sandbox/log/log_store.h"

#define WORKSPACE_TARGET "/workspace"
#define SANDBOX_HOME "/home/sandbox" /* where the caller's own path will not do */

struct spec_port {
    uint16_t inside;
    uint16_t outside; /* 0 for any */
};

/* An option that was not given is NULL, false or empty. */
struct spec {
    struct audit_identity identity;
    bool is_detached; /* it outlives the command that started it */
    bool is_for_one_command;
    bool shows_checks;

    struct policy policy;
    const char *policy_path;
    const char *audit_path;
    struct log_retention log_retention;
    const char *image;
    const char *user;

    const struct gateway_endpoint *gateway; /* from --gateway; without it, this user's own */
    const char *token_path;
    bool has_own_wait; /* from the file or a flag */
    bool asks;         /* there is a gateway already, and the policy prompts */

    struct settings settings;
    struct mounts mounts;
    const char *workspace; /* on the host */
    bool has_private_workspace;
    const char *working_folder;
    const char *kept_home; /* on the host */
    bool has_tools;
    struct string_list variables;
    struct string_list background_command;

    struct spec_port ports[PUBLISHED_PORTS_MAX];
    size_t port_count;
    union socket_address publish_address;

    bool has_metrics;
    union socket_address metrics;

    /* What the backend has fixed, and a reload must keep to. */
    bool needs_synthetic_dns;
    uint32_t sidecar_memory_mib;

    json_t *parts; /* all that counts in the digest, each under a name for people */
};

void spec_add_part(struct spec *spec, const char *name, const char *value);

/* Adds the parts that every backend has. */
void spec_add_common_parts(struct spec *spec);

/* Of those, the ones that a reload changes. */
void spec_add_policy_parts(struct spec *spec);

const char *spec_digest(const struct spec *spec);

/* Where a port is published on the host. */
struct address_text spec_outside_address(const struct spec *spec, uint16_t port);

/* Tells the operator of each part that differs from those in a record. */
void spec_tell_differences(const struct spec *spec, const json_t *record);

/* Also removes a private workspace that no sandbox has got. */
void spec_free(struct spec *spec);
