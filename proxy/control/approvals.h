/*
 * What becomes of a name that no rule covers: its request, the connections that wait for it, and the
 * decision. Requests go out on the launcher's channel, or by a courier of the sidecar's own.
 */
#pragma once

#include "approval/client/gateway_sync.h"
#include "proxy/process/options.h"

struct connection;
struct proxy;

struct approvals {
    struct proxy *proxy;
    bool has_gateway;
    struct grant_table grants;
    struct link waiting;
    uv_timer_t report;
    uint64_t reported_at;
    struct gateway_sync sync; /* without a remote under the launcher */
    uv_timer_t catch_up;      /* runs while a sidecar that may have restarted is fetching its grants */
};

/* Says why it fails. */
MUST_USE bool approvals_start(struct approvals *approvals, struct proxy *proxy, const struct options *options,
                              struct error *error);

/* After a reload. */
void approvals_follow_policy(struct approvals *approvals);

/* Whether a person's decision, made or still to come, stands above this verdict. */
bool approvals_has_a_say(const struct connection *conn, struct verdict verdict);

/* Lets the connection go on, refuses it, or has it wait. */
void approvals_judge(struct connection *conn);

uint64_t approvals_timeout_ms(const struct approvals *approvals);

/* Does nothing if it does not wait. */
void approvals_stop_waiting(struct connection *conn);

void approvals_apply(struct approvals *approvals, const struct decision *decision);

/* Voids every decision, and closes what the grants let through. */
void approvals_forget(struct approvals *approvals);

/* Also for one that never started. */
void approvals_stop(struct approvals *approvals);
