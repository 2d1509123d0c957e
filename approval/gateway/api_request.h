/* One call of the API, as its handler sees it. docs/gateway-api.yaml describes them all. */
#pragma once

#include "approval/gateway/gateway.h"
#include "base/sha256.h"
#include "system/lines.h"

#define API_REQUEST_TARGET_MAX 512

struct api_request {
    struct gateway *gateway;
    const struct route *route;
    struct digest token;
    char instance[33];                    /* of the sidecar that calls */
    char subject[API_REQUEST_TARGET_MAX]; /* what stands in the place of the route's "*" */
    char query[API_REQUEST_TARGET_MAX];
    json_t *body;    /* an object; NULL once it has been held */
    unsigned wait;   /* the seconds for which it may be held */
    bool is_overdue; /* so it will be held no longer */
};

/* A handler runs inside a transaction, and must refuse before it changes anything. */
struct reply {
    unsigned status;
    json_t *body;
    bool has_no_news; /* so it is held if it may be, and the handler runs again later */
    const char *error;
    char text[256];
};

typedef struct reply api_handler(struct api_request *errand);

/* Takes over the body. */
struct reply api_request_answer(json_t *body);

PRINTF_LIKE(3) struct reply api_request_refuse(unsigned status, const char *error, const char *format, ...);

/* A parameter of the query, still percent-encoded, or nothing. */
struct slice api_request_parameter(const struct api_request *errand, const char *name);

/* Leaves `number` alone if the parameter is absent. False if it is not a number up to `maximum`. */
MUST_USE bool api_request_number(const struct api_request *errand, const char *name, uint64_t maximum,
                                 uint64_t *number);

/* Whoever has the operator's token says who they are. NULL if that is not a short line of ASCII. */
const char *api_request_signature(const struct api_request *errand);
struct reply api_request_refuse_signature(void);

/* Wakes this sandbox's sidecar, and the operators, after the commit. */
void api_request_notify(struct gateway *gateway, const char *instance);
