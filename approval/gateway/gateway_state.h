/* What a running gateway's parts share. */
#pragma once

#include "approval/gateway/activity/indexer.h"
#include "approval/gateway/activity/summary_log.h"
#include "approval/gateway/server.h"
#include "approval/gateway/store/database.h"
#include "approval/gateway/token_review.h"
#include "approval/gateway/webhook.h"
#include "base/sha256.h"

/* A gateway's base policy, as its file is now. */
struct gateway_base {
    const char *text; /* NULL if it cannot be used */
    const char *failure;
    const char *digest;
    const struct base_rules *rules;
    uint32_t temporary_grant_ttl; /* 0 for no cap */
};

struct gateway_options {
    const char *token;              /* the operator's */
    struct string_list names;       /* the host names that it accepts, besides localhost and addresses */
    const char *proxy_token;        /* by which a sign-in proxy is known; or NULL */
    struct string_list group_roles; /* GROUP=ROLE, where the group "*" is everyone who has signed in */
    struct server_tls *tls;         /* may be NULL */
    struct webhook *webhook;        /* may be NULL */
    struct token_review_client *kubernetes; /* may be NULL */
    struct log_folders logs;
    int tcp_fd;
    int unix_fd;
    bool (*is_alive)(const char *instance); /* for a sandbox that has enrolled as local */
    struct gateway_base (*read_base)(void); /* valid until the next call. NULL if it has none. */
};

/* Since the start, for /metrics. */
struct gateway_counts {
    uint64_t cards;
    uint64_t decisions[DECISION_NONE];
    uint64_t refused_calls; /* for their token or role */
};

struct gateway {
    uv_loop_t loop;
    const struct gateway_options *options;
    struct database *database;
    struct server server;
    struct jobs jobs;
    struct indexer indexer;
    struct summary_log summaries;
    struct gateway_counts counts;
    uv_timer_t cleanup_timer;
    uv_signal_t signals[3];
    bool must_resume_clock; /* until that has been stored */
    json_int_t pruned_at;
    struct digest enforced_base; /* the base policy that the grants have last been held against */
    json_int_t revision;         /* of what an operator can see */
    bool has_logged_failure;     /* of the database */

    /* Whose held calls are answered after the commit. */
    bool has_changed;            /* the operators' */
    json_t *instances_to_notify; /* these sidecars'; the instances are its keys */
};

static inline void gateway_state_notify(struct gateway *gateway, const char *instance)
{
    json_object_set_new(gateway->instances_to_notify, instance, json_true());
    gateway->has_changed = true;
}
