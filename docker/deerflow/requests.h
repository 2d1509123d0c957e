/* The requests as DeerFlow sees them, learnt from the sidecar's audit records. */
#pragma once

#include "http/request.h"
#include "policy/grant_table.h"

#include <jansson.h>

struct request {
    struct decision decision; /* DECISION_NONE until the sidecar has recorded one */
    char method[HTTP_METHOD_MAX + 1];
    double created_at; /* or when it was last shown again */
    enum {
        REQUEST_NEW,
        REQUEST_SHOWN,
        REQUEST_DUE_AGAIN,
        REQUEST_DROPPED
    } state;
};

/* Oldest first. All zeros is empty. When it is full, the oldest decided request gives way. */
struct requests {
    size_t count;
    struct request items[GRANT_TABLE_ENTRIES_MAX];
};

void requests_learn(struct requests *requests, const json_t *record);

/* Marks it, and returns what `pending` prints of it. */
json_t *requests_show(struct request *request);

/* By its id in either form. NULL if it is unknown. It is valid until the next requests_learn. */
struct request *requests_find(struct requests *requests, const char *id);
