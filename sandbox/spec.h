/* What a sandbox is to be: its policy and settings, and what they lead to on this machine. */
#pragma once

#include "approval/client/gateway_endpoint.h"
#include "audit/record.h"
#include "base/sha256.h"
#include "config/settings.h"
#include "git/plan.h"
#include "net/socket_address.h"
#include "sandbox/files/mounts.h"
#include "sandbox/files/supplied.h"
#include "sandbox/log/log_store.h"

#define WORKSPACE_TARGET "/workspace"
#define SANDBOX_HOME "/home/sandbox" /* where the caller's own path will not do */

enum check_result {
    CHECK_HOLDS,
    CHECK_NOTE, /* the sandbox starts, but with less */
    CHECK_FAILS,
};

/* Takes one check of a sandbox's start. */
typedef void spec_check_handler(enum check_result result, const char *text);

/* What was not asked for is NULL, false or empty. */
struct spec {
    struct audit_identity identity;
    bool is_detached; /* it outlives the command that started it */
    bool is_for_one_command;
    spec_check_handler *on_check;

    struct policy policy;
    struct settings settings;
    struct string_list background_command;
    struct string_list policy_files;
    struct string_list file_marks; /* see config/setting_marks.h */
    bool has_own_wait;             /* from the file or a flag */
    struct log_retention log_retention;

    const struct gateway_endpoint *gateway; /* from --gateway; without it, this user's own */
    const char *owner;                      /* the user whose token that is, on a team's gateway */
    const char *launched_by;                /* on this machine */
    struct digest base_digest;              /* of the gateway's base policy */
    bool asks;                              /* there is a gateway already, and the policy prompts */

    const char *image;
    const char *audit_path; /* canonical, once the spec is prepared */
    struct mounts mounts;
    const char *workspace; /* on the host */
    bool has_private_workspace;
    const char *working_folder;
    bool works_at_own_path; /* an agent keeps each project's history under that, and /workspace would mix them
                             */
    const char *kept_home;  /* on the host */
    const char *home;       /* in the sandbox */
    const char *user_name;
    struct supplied_files supplied;
    struct string_list implied_variables; /* which the operator's own override */
    struct git_plan *git_plans;
    size_t git_plan_count;
    struct string_list ssh_services;  /* as --service takes them */
    struct string_list ssh_host_keys; /* in base64 */
    const char *ssh_agent;            /* the socket of the operator's */
    union socket_address publish_address;
    bool has_metrics;
    union socket_address metrics;

    /* What the backend has fixed, and a reload must keep to. */
    bool opens_tls;         /* so it has an authority, which its clients trust */
    bool has_trust_folder;  /* for that, or for the operator's own authorities */
    const char *nss_folder; /* in the sandbox, for Chromium; or NULL */
    struct inside_policy inside;
    bool has_old_sidecar; /* a pinned one, which knows neither the inside link nor browsers' links */
    bool needs_synthetic_dns;
    uint32_t sidecar_memory_mib;

    struct string_list resolved_parts; /* see spec_digest.h */
};

/* Adds the services that --ssh needs, unless the policy has its own for those ports. */
MUST_USE bool spec_allow_ssh(const struct spec *spec, struct policy *policy, struct error *error);

/* Where a port is published on the host. */
struct address_text spec_outside_address(const struct spec *spec, uint16_t port);

/* Whether its sidecar needs sockets in the sandbox's network, other than the proxy's own. */
bool spec_has_inside_link(const struct spec *spec);

/* The name under which browsers reach its published ports. */
const char *spec_site(const struct spec *spec);
