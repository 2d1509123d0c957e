/* The supervisor's part in approvals: the sidecar's requests go to a gateway, and its decisions come back. */
#pragma once

#include "approval/client/gateway_sync.h"
#include "sandbox/backend.h"
#include "sandbox/supervisor/wait_notice.h"

/* Set the first five, and leave the rest zero. */
struct gateway_link {
    struct sandbox *sandbox;
    uv_loop_t *loop;
    void (*on_verdict)(struct gateway_link *link, const json_t *verdict); /* on a freeze; may be NULL */
    void (*on_stop)(struct gateway_link *link, const char *by);           /* may be NULL */
    void (*on_wait)(struct gateway_link *link,
                    const struct grant_entry *request); /* with NULL: none waits any more */
    json_t *freeze;                                     /* the caller's */
    struct gateway_endpoint remote;
    struct gateway_sync sync; /* without a remote until there is a gateway */
    struct wait_notice notice;
    bool has_ended;
};

/* Takes up the spec's gateway, or this user's own if it runs. Call again when that one has started. */
void gateway_link_connect(struct gateway_link *link);

/* After a reload. */
void gateway_link_follow_policy(struct gateway_link *link);

/* A line of the audit log, for the summaries. */
void gateway_link_note(struct gateway_link *link, struct slice line);

/* Passes on the sidecar's latest requests and traffic, if there are new ones. */
void gateway_link_report(struct gateway_link *link);

/* Shows the gateway that the sandbox is frozen, or with NULL that it no longer is. */
void gateway_link_report_freeze(struct gateway_link *link, json_t *freeze);

/* Ends the sandbox's cards and grants. The loop must then run. Safe to repeat. */
void gateway_link_end(struct gateway_link *link);
