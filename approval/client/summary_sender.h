/* Sends a sandbox's summary to its gateway whenever that has changed. A failure only makes it try again
 * later. */
#pragma once

#include "approval/client/gateway_call.h"
#include "approval/client/summary.h"
#include "base/random_id.h"

/* Set the first two, and leave the rest zero. */
struct summary_sender {
    json_t *facts;      /* from summary_facts_json; taken over */
    bool sends_records; /* the gateway cannot read this sandbox's log */

    struct summary_records records;
    json_t *batch; /* records that the gateway has not confirmed */
    struct random_id batch_id;
    json_t *traffic;
    bool has_new_facts;
    bool has_new_traffic;
    bool is_unwanted; /* the gateway has no such route */
    struct gateway_call *call;
    void (*on_sent)(struct summary_sender *sender); /* may be NULL */
};

void summary_sender_note(struct summary_sender *sender, struct slice line);

void summary_sender_follow_policy(struct summary_sender *sender, const struct policy *policy);

/* Takes over the API's `traffic`, which may be NULL. */
void summary_sender_set_traffic(struct summary_sender *sender, json_t *traffic);

/* Returns whether a call is on its way. `token` is as in a gateway_call_plan. */
bool summary_sender_send(struct summary_sender *sender, struct gateway_endpoint *gateway, const char *token);

/* For a gateway that may have lost what it knew. */
void summary_sender_start_over(struct summary_sender *sender);

void summary_sender_free(struct summary_sender *sender);
