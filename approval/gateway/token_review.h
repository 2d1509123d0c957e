/* Asks Kubernetes whose a pod's token is. The gateway needs only the right to create TokenReviews. */
#pragma once

#include "approval/client/gateway_call.h"
#include "policy/grant_table.h"

struct token_review_client {
    struct gateway_endpoint api_server;
    size_t open_calls;
};

struct reviewed_pod {
    const char *refusal; /* NULL if the rest is filled in */
    char namespace[64];
    char name[256];
    struct request_id instance; /* its UID */
};

/* From the variables and the service account that each pod has. */
MUST_USE bool token_review_open(struct token_review_client *client, struct error *error);

/* The endpoint must be started. NULL when memory runs out. */
struct gateway_call *token_review_ask(struct token_review_client *client, const char *token,
                                      gateway_call_callback *on_done, void *owner);

/* For an answer that the API server has given. */
struct reviewed_pod token_review_read(const json_t *review);
