/* The requests as DeerFlow sees them, learnt from the sidecar's audit records. */
#pragma once

#include "http/request.h"
#include "policy/grant_table.h"

#include <jansson.h>

struct request {
    struct decision decision; /* DECISION_NONE until one is in the log */
    char method[HTTP_METHOD_MAX + 1];
    double created_at;
    uint64_t stale_at; /* on CLOCK_BOOTTIME */
    bool holds_grant;  /* it has the sidecar's latest grant for its host and port */
    enum {
        REQUEST_NEW,
        REQUEST_SHOWN,
        REQUEST_WITHDRAWN, /* the sidecar has forgotten it, but its card can still be answered */
        REQUEST_DROPPED
    } state;
};

/* Oldest first. All zeros is empty. When it is full, the one that matters least gives way. */
struct requests {
    size_t count;
    struct request items[GRANT_TABLE_ENTRIES_MAX];
};

void requests_learn(struct requests *requests, const json_t *record);

/* Marks it, and returns what `pending` prints of it. */
json_t *requests_show(struct request *request);

/* By its id in either form. NULL if it is unknown. It is valid until the next requests_learn. */
struct request *requests_find(struct requests *requests, const char *id);

/* The one that holds the grant for the same host and port, or NULL. */
struct request *requests_find_holder(struct requests *requests, const struct request *request);

/*
 * The shown, undecided request that goes stale first, or NULL. DeerFlow's page takes one answer for each id,
 * so from then on a retry must get a new one.
 */
struct request *requests_next_stale(struct requests *requests);
