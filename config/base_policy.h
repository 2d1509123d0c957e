/* A base policy stands over all layers of a policy, and can only take away. docs/teams.md describes its file.
 */
#pragma once

#include "config/settings.h"

#define BASE_POLICY_FILE "/etc/postern/base.yaml"
#define BASE_POLICY_VERSION 1
#define BASE_POLICY_SIZE_MAX MIB

enum base_feature {
    FEATURE_LEARNING,
    FEATURE_OPEN,
    FEATURE_HOST_PORTS,
    FEATURE_SERVICES,
    FEATURE_UPSTREAM_PROXY,
    FEATURE_COUNT,
};

/* A cap of 0 is none. */
struct base_policy {
    const char *name; /* for messages */
    struct base_rules rules;
    struct address_ranges denied_addresses;
    bool forbids[FEATURE_COUNT];
    uint32_t temporary_grant_ttl;
    uint64_t upload_limit;
    struct resources resources;
};

/* On success the caller frees it. The name must outlive it. */
MUST_USE bool base_policy_parse(const char *name, struct slice text, struct base_policy *base,
                                struct error *error);

void base_policy_free(struct base_policy *base);

/* `*text` is in the arena. Its data is NULL if there is no such file; one that cannot be read is a failure.
 */
MUST_USE bool base_policy_read_file(const char *path, struct slice *text, struct error *error);

/* Fails if the policy uses what is forbidden. A text without data is no base policy. `settings` may be NULL.
 */
MUST_USE bool base_policy_apply(const char *name, struct slice text, struct policy *policy,
                                struct settings *settings, struct error *error);

/* The same with this machine's. */
MUST_USE bool base_policy_apply_own(struct policy *policy, struct settings *settings, struct error *error);
