/* Announces new cards to an incoming webhook, in the form that Slack takes. It never holds up a card. */
#pragma once

#include "approval/client/gateway_call.h"
#include "policy/grant_table.h"

/* Filled by webhook_parse, but for `page_url`. */
struct webhook {
    struct gateway_endpoint endpoint;
    char query[KIB];
    const char *page_url;

    json_t *cards;   /* lines that wait to be sent */
    size_t unlisted; /* more of those */
    char first_id[sizeof(struct request_id)];
    json_t *message; /* that is being sent */
    unsigned tries;
    struct gateway_call *call;
    uv_timer_t timer;
    uint64_t failures; /* messages that were given up */
};

/* The URL is a secret, so it comes from a file. */
MUST_USE bool webhook_parse(struct webhook *webhook, const char *path, struct error *error);

void webhook_start(struct webhook *webhook, uv_loop_t *loop);

/* `sandbox` is a row of that table. */
void webhook_announce(struct webhook *webhook, const json_t *sandbox, const struct grant_entry *request);

/* The loop must then run. */
void webhook_stop(struct webhook *webhook);
