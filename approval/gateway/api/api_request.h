/* One call of the API, as its handler sees it. docs/gateway-api.yaml describes the routes. */
#pragma once

#include "approval/gateway/gateway_state.h"
#include "base/sha256.h"

#define API_REQUEST_TARGET_MAX 512
#define API_REQUEST_BAD_BY "by must be 1 to 64 printable ASCII characters"

struct route;

/* Runs a route's handler again for each of its held calls. */
typedef void api_retry(struct gateway *gateway, const struct route *route);

struct api_request {
    struct gateway *gateway;
    const struct route *route;
    api_retry *retry; /* for a handler whose answer becomes ready outside any call */
    struct digest token;
    struct request_id instance;           /* of the sidecar that calls; empty for an operator */
    char path_id[API_REQUEST_TARGET_MAX]; /* the part of the path that matches the route's "*" */
    char query[API_REQUEST_TARGET_MAX];
    json_t *body;       /* an object; NULL once the call has been held */
    unsigned wait;      /* the seconds for which it may be held (long polling) */
    bool has_timed_out; /* so it will be held no longer */
};

struct reply {
    unsigned status;
    json_t *body;
    bool can_wait; /* nothing is new: the call is held if it may be, and the handler runs again later */
    const char *error;
    char text[256];
};

/* A handler runs inside a transaction, and must refuse before it changes anything. */
typedef struct reply api_handler(struct api_request *call);

/* Takes over the body. */
struct reply api_request_answer(json_t *body);

PRINTF_LIKE(3) struct reply api_request_refuse(unsigned status, const char *error, const char *format, ...);

/* Refuses with 400. */
struct reply api_request_invalid(const char *text);

/* A parameter of the query, still percent-encoded. Empty if it is absent. */
struct slice api_request_parameter(const struct api_request *call, const char *name);

/* Leaves `number` alone if the parameter is absent. False if it is not a number up to `maximum`. */
MUST_USE bool api_request_number(const struct api_request *call, const char *name, uint64_t maximum,
                                 uint64_t *number);

/* Who decides, as the body's `by` says. NULL if that is not a short line of ASCII. */
const char *api_request_decided_by(const struct api_request *call);
