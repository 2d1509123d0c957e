/*
 * Asks a person about names that no rule covers and about HTTP requests, and keeps the decisions. Requests go
 * out on the launcher's channel, or straight to a gateway if the sidecar runs alone.
 */
#pragma once

#include "approval/client/gateway_sync.h"
#include "proxy/log/audit_log.h"

struct approval_waiter {
    struct link link;
    const struct hostname *host;
    uint16_t port;
    const struct request_line *line;                   /* NULL for the name itself */
    void (*on_change)(struct approval_waiter *waiter); /* the wait is over: call approvals_ask again */
};

struct approval_answer {
    bool must_wait;
    struct refusal refusal;
    struct request_id request; /* may be empty */
    enum decision_kind grant;  /* these two are set if it neither waits nor is refused */
    struct allowed_name allowed;
};

/* Set the first eight, and leave the rest zero. */
struct approvals {
    const struct policy *policy;
    struct audit_log *log;
    void (*on_revoked)(struct approvals *approvals, const struct request_id *grant); /* NULL stands for all */
    json_t *(*describe_traffic)(const struct approvals *approvals);
    void (*on_stop)(struct approvals *approvals, const char *by);
    const char *base_digest; /* of the gateway's base policy; or NULL */
    bool has_gateway;
    struct grant_table grants; /* only its `remembers_denials` */

    struct link waiting;
    uv_timer_t report;
    uint64_t reported_at;
    struct gateway_sync sync; /* without a remote under the launcher */
    uv_timer_t catch_up;      /* runs while a sidecar that may have restarted is fetching its grants */
};

/* `gateway` is NULL unless the sidecar calls one itself. `dns_server` is as for dns_client_start. */
MUST_USE bool approvals_start(struct approvals *approvals, uv_loop_t *loop, struct gateway_endpoint *gateway,
                              const union socket_address *dns_server, struct error *error);

/* After a reload. */
void approvals_follow_policy(struct approvals *approvals);

/* Whether a person's decision, made or still to come, overrides this verdict. */
bool approvals_must_decide(struct approvals *approvals, const struct hostname *host, uint16_t port,
                           struct verdict verdict);

/* Finds the decision, or raises a request. If the answer is to wait, it has queued the waiter. */
MUST_USE struct approval_answer approvals_ask(struct approvals *approvals, struct approval_waiter *waiter,
                                              bool can_wait);

uint64_t approvals_timeout_ms(const struct approvals *approvals);

/* Does nothing if it is not queued. */
void approvals_stop_waiting(struct approvals *approvals, struct approval_waiter *waiter);

void approvals_apply(struct approvals *approvals, const struct decision *decision);

/* Voids every decision, and revokes every grant. */
void approvals_forget(struct approvals *approvals);

/* Also for one that never started. */
void approvals_stop(struct approvals *approvals);
