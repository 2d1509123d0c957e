/* The `network` block as values, and the decision that it makes about a target. */
#pragma once

#include "policy/base_rules.h"
#include "policy/inside.h"
#include "policy/reason.h"
#include "policy/request_rules.h"
#include "policy/ruleset.h"
#include "policy/secret.h"
#include "policy/service.h"
#include "policy/upstream_proxy.h"

#define POLICY_RULES_MAX 100000
#define POLICY_IMAGE_SIZE 512
#define POLICY_GRANT_TTL_MIN 30
#define POLICY_GRANT_TTL_MAX 3600

enum policy_mode {
    POLICY_ALLOWLIST,
    POLICY_ISOLATED,
    POLICY_OPEN,
};

enum policy_approval {
    APPROVAL_PROMPT,
    APPROVAL_DENY,
};

enum policy_ech {
    ECH_OUTER,
    ECH_DENY,
};

/* How each value above is written, in order, and then NULL. */
extern const char *const policy_mode_words[];
extern const char *const policy_approval_words[];
extern const char *const policy_ech_words[];

/* Times are in seconds. */
struct policy_limits {
    uint32_t connections;
    uint32_t memory_mib;
    uint32_t head_timeout;
    uint32_t connect_timeout;
    uint32_t idle_timeout;
};

/* config/keys.c declares each field's key, with its default. */
struct policy {
    enum policy_mode mode;
    struct ruleset allow;
    struct ruleset deny;
    enum policy_approval approval;
    uint32_t temporary_grant_ttl;
    uint32_t approval_wait;
    enum policy_ech ech;
    bool synthetic_dns;
    char proxy_image[POLICY_IMAGE_SIZE];
    struct policy_limits limits;
    bool enforces; /* otherwise it is learning, and lets unlisted public names through */
    struct services services;
    struct upstream_proxy upstream_proxy;
    uint64_t upload_limit; /* 0 for none */
    struct request_rules requests;
    struct secrets secrets;
    bool audits_paths;
    struct inside_policy inside;
    struct address_ranges denied_addresses;
    struct base_rules base; /* it has no key, so that no file can loosen it */
};

/* A name that a rule or a grant allows. Only a verdict holds one, and the resolver takes nothing else. */
struct allowed_name {
    const struct hostname *name;
};

struct verdict {
    enum reason reason;               /* REASON_NONE allows */
    const struct ruleset_entry *rule; /* the rule that decided, if one did; the policy owns it */
    struct allowed_name allowed;      /* points into the target; none for a service that is an address */
    const struct service *service;    /* the one that decided, if one did; the policy owns it */
    enum protocol protocol;           /* what the connection must carry */
    bool would_deny;                  /* only learning lets it through */
    bool is_inspected;                /* each of its requests must be judged, so it is never a tunnel */
};

/* Adds `text` to `set`, which is one of the policy's two, or reports why not. */
void policy_add_rule(struct policy *policy, struct ruleset *set, struct slice text, struct problems *problems,
                     struct place place);

/* After a file or a profile has been read: notes that its rules are from there. The name must outlive the
 * policy. */
void policy_end_layer(struct policy *policy, const char *file);

/* Whether the text can be a container image's name, and cannot be a flag. */
bool policy_is_image_name(struct slice text);

/* RFC 6761: such a name leads to loopback, which no rule or service opens. */
bool policy_is_loopback_name(const struct hostname *name);

/* Whether a person may be asked about the names that no rule covers. */
bool policy_prompts(const struct policy *policy);

/* Whether unlisted public names get through. */
bool policy_learns(const struct policy *policy);

/* Whether it has request rules or secrets, and so opens the TLS of some host. */
bool policy_inspects(const struct policy *policy);

/* The rule by which `requests` or `secrets` names this host, or NULL. */
const struct ruleset_entry *policy_inspecting_rule(const struct policy *policy, const struct hostname *host);

/* For a request to a host that is inspected. It asks only if the policy prompts. */
MUST_USE struct request_verdict policy_decide_request(const struct policy *policy,
                                                      const struct hostname *host,
                                                      const struct request_facts *request);

/* For the addresses of a name with this verdict's service, which may be NULL. The caller adds `own`. */
struct address_rules policy_address_rules(const struct policy *policy, const struct service *service);

/* Mode `open` has no sidecar to ask, and is refused here like `isolated`. */
MUST_USE struct verdict policy_decide(const struct policy *policy, const struct target *target,
                                      enum protocol protocol);

/* For a connection to this port of the sandbox's loopback. */
MUST_USE struct verdict policy_decide_host_port(const struct policy *policy, uint16_t inside);
