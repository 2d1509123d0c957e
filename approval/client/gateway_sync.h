/*
 * Sends one sandbox's undecided requests to a gateway, and polls for its decisions. It only calls out, and
 * retries with back-off for as long as it runs. A report is always the whole list, so only the latest is
 * kept, and sending one twice does no harm.
 */
#pragma once

#include "approval/client/gateway_call.h"
#include "approval/client/summary_sender.h"
#include "policy/grant_table.h"

struct gateway_sync;

/* The first two return false if they cannot act now, and are called again later. The others may be NULL. */
struct gateway_sync_hooks {
    bool (*on_decision)(struct gateway_sync *sync, const struct decision *decision);
    bool (*on_token_refused)(struct gateway_sync *sync); /* the token is refused, so its decisions are void */
    void (*on_caught_up)(struct gateway_sync *sync);     /* a poll has ended, well or not */
    void (*on_verdict)(struct gateway_sync *sync, const json_t *verdict); /* on a freeze; may repeat */
    void (*on_stop)(struct gateway_sync *sync,
                    const char *by);                   /* a person has stopped the sandbox; may repeat */
    void (*on_summary_due)(struct gateway_sync *sync); /* it must lead to gateway_sync_summarise */
};

/* Set the first four, and leave the rest zero. */
struct gateway_sync {
    const struct gateway_sync_hooks *hooks;
    struct gateway_endpoint *remote; /* started; gateway_sync_stop stops it */
    json_t *policy_summary;          /* from gateway_sync_policy_summary; taken over */
    struct summary_sender summary;

    /* For a launcher, whose endpoint has the operator's token. */
    json_t *enrolment;
    char sandbox_route[64];
    bool is_enrolled;

    json_t *requests;
    json_t *freeze;
    bool knows_only_names; /* the gateway is from before there were cards for HTTP requests */
    bool has_warned_of_age;
    bool must_report;
    bool is_synced; /* no call has failed since the last poll */
    json_int_t revision;
    struct gateway_call *poll;
    struct gateway_call *report;
    uint64_t polled_at;
    uv_timer_t pause;
    uv_timer_t summary_timer;
    uint64_t back_off_ms;
    char last_failure[sizeof((struct gateway_call_result *)0)->failure];
};

/* What the gateway needs to know of the policy. NULL when memory runs out. */
json_t *gateway_sync_policy_summary(const struct policy *policy);

/* After a reload, which may have withdrawn requests too. */
void gateway_sync_follow_policy(struct gateway_sync *sync, const struct policy *policy);

/* Makes no call for a second, so a short command costs the gateway nothing. */
void gateway_sync_start(struct gateway_sync *sync, const struct policy *policy);

/* Takes over the API's `traffic`, which may be NULL, and sends the summary if it has changed. */
void gateway_sync_summarise(struct gateway_sync *sync, json_t *traffic);

/* Has it enrol the sandbox under a fresh token, and use that token. `is_local` is the API's `local`. */
void gateway_sync_enrol(struct gateway_sync *sync, const char *name, const char *instance, bool is_local);

/* Takes over the list from messages_undecided, and sends it unless it is backing off. */
void gateway_sync_report(struct gateway_sync *sync, json_t *requests);

/* The same for the API's `frozen`, which it does not take over. NULL withdraws it. */
void gateway_sync_report_freeze(struct gateway_sync *sync, json_t *freeze);

/* Calls now, if it is not calling already. */
void gateway_sync_wake(struct gateway_sync *sync);

/* Sends the last summary, and tells the gateway that an enrolled sandbox has ended. The loop must then run,
 * to close its handles. */
void gateway_sync_stop(struct gateway_sync *sync);
