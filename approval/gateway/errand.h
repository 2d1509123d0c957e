/* One call of the API, as its handler sees it. docs/gateway-api.yaml describes them all. */
#pragma once

#include "approval/gateway/gateway.h"
#include "common/lines.h"
#include "policy/digest.h"

#define ERRAND_TARGET_MAX 512

struct errand {
    struct gateway *gateway;
    const struct route *route;
    struct digest token;
    char instance[33];               /* of the sidecar that calls */
    char subject[ERRAND_TARGET_MAX]; /* what stands in the place of the route's "*" */
    char query[ERRAND_TARGET_MAX];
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

typedef struct reply errand_handler(struct errand *errand);

/* Takes over the body. */
struct reply errand_answer(json_t *body);

PRINTF_LIKE(3) struct reply errand_refuse(unsigned status, const char *error, const char *format, ...);

/* A parameter of the query, still percent-encoded, or nothing. */
struct slice errand_parameter(const struct errand *errand, const char *name);

/* Leaves `number` alone if the parameter is absent. False if it is not a number up to `maximum`. */
MUST_USE bool errand_number(const struct errand *errand, const char *name, uint64_t maximum,
                            uint64_t *number);

/* Whoever has the operator's token says who they are. NULL if that is not a short line of ASCII. */
const char *errand_signature(const struct errand *errand);
struct reply errand_refuse_signature(void);

/* Wakes this sandbox's sidecar, and the operators, after the commit. */
void errand_stir(struct gateway *gateway, const char *instance);
