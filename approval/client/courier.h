/*
 * Carries one sandbox's undecided requests to a gateway, and brings its decisions back. It only calls out,
 * and tries again with back-off for as long as it runs. A report is always the whole list, so only the latest
 * is kept, and sending one twice does no harm.
 */
#pragma once

#include "approval/client/call.h"
#include "policy/ledger.h"

struct courier;

/* The first two return false if they cannot do it now; they are then called again later. */
struct courier_hooks {
    bool (*on_ruling)(struct courier *courier, const struct ruling *ruling);
    bool (*on_disowned)(struct courier *courier);  /* the gateway refuses the token: its decisions are void */
    void (*on_caught_up)(struct courier *courier); /* a poll has ended, well or not; may be NULL */
    void (*on_verdict)(struct courier *courier,
                       const json_t *verdict); /* on a freeze, perhaps again; may be NULL */
};

/* Set the first three, and leave the rest zero. */
struct courier {
    const struct courier_hooks *hooks;
    struct remote *remote; /* started; courier_stop stops it */
    json_t *terms;         /* from courier_terms; taken over */

    /* For a launcher, whose remote has the operator's token. */
    json_t *enrolment;
    char sandbox_route[64];
    bool is_enrolled;

    json_t *requests;
    json_t *freeze;
    bool must_report;
    bool is_in_step; /* no call has failed since the last poll */
    json_int_t revision;
    struct call *poll;
    struct call *report;
    uint64_t polled_at;
    uv_timer_t pause;
    uint64_t back_off_ms;
    char complaint[sizeof((struct call_result *)0)->failure];
};

/* What the gateway needs to know of the policy. NULL when memory runs out. */
json_t *courier_terms(const struct policy *policy);

/* After a reload, which may have withdrawn requests too. */
void courier_renew_terms(struct courier *courier, const struct policy *policy);

/* Makes no call yet. */
void courier_start(struct courier *courier);

/* Has it enrol the sandbox under a fresh token, and speak with that. `is_local` is the API's `local`. */
void courier_enrol(struct courier *courier, const char *name, const char *instance, bool is_local);

/* Takes over the list from messages_undecided, and wakes the courier unless it is backing off. */
void courier_report(struct courier *courier, json_t *requests);

/* The same for the API's `frozen`, which it does not take over. NULL withdraws it. */
void courier_report_freeze(struct courier *courier, json_t *freeze);

/* Calls now, if it is not calling already. */
void courier_wake(struct courier *courier);

/* Tells the gateway that an enrolled sandbox has ended. The loop must then run, to close its handles. */
void courier_stop(struct courier *courier);
