/* One call of the API, as its handler sees it. docs/gateway-api.yaml describes the routes. */
#pragma once

#include "approval/gateway/gateway_state.h"
#include "approval/gateway/roles.h"
#include "base/sha256.h"

#define API_REQUEST_TARGET_MAX 512
#define API_REQUEST_BAD_BY "by must be 1 to 64 printable ASCII characters"

struct route;

struct api_request;

/* Work that a call waits for. When it is done, the call's handler runs again. One without `run` is under way
 * on the loop already, and calls `on_done` itself. */
struct api_job {
    struct job job;
    void (*release)(struct api_job *job);
    struct api_request *call; /* NULL once that has gone */
    bool is_done;
};

struct caller {
    char name[USER_NAME_MAX + 1]; /* empty for a sidecar */
    unsigned roles;
    bool is_signed_in; /* at the proxy, which has given the name */
    unsigned group_roles;
};

struct api_request {
    struct gateway *gateway;
    struct exchange *exchange;
    const struct route *route;
    struct digest token;
    struct caller caller;
    struct request_id instance; /* of the sidecar that calls; empty for a person */
    const char *only_owner;     /* whose sandboxes the route may touch for this caller; NULL for anyone's */
    char path_id[2 * USER_NAME_MAX + 2]; /* the part of the path that matches the route's "*" */
    char query[API_REQUEST_TARGET_MAX];
    json_t *body;        /* an object; NULL once the call has been held, unless it has a job */
    struct api_job *job; /* a handler sets it, and returns api_request_await_job() */
    unsigned wait;       /* the seconds for which it may be held (long polling) */
    bool has_timed_out;  /* so it will be held no longer */
};

struct reply {
    unsigned status;
    json_t *body;
    bool can_wait; /* nothing is new: the call is held if it may be, and the handler runs again later */
    const char *content_type; /* of a body that is a JSON string, and is sent as it is; or NULL */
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

/* Decoded. False if it is malformed, too long, or not ASCII. */
MUST_USE bool api_request_text(const struct api_request *call, const char *name, char *into, size_t size);

/* `limit`, `offset` and `search`. `search` gets room from the caller. A reply of status 0 accepts them. */
struct reply api_request_listing(const struct api_request *call, uint64_t most,
                                 char search[API_REQUEST_TARGET_MAX], struct listing *listing);

struct reply api_request_await_job(struct api_request *call, struct api_job *job);

/* Whose sandboxes the caller may see; NULL for anyone's. */
const char *api_request_visible_owner(const struct api_request *call);

/* Whether the gateway has users, or a sign-in proxy. */
bool api_request_has_team(const struct api_request *call);

struct signature {
    char text[sizeof((struct decision *)0)->by]; /* empty if `by` is not a short line of ASCII */
};

/* Who decides. The body's `by` counts only for the operator's token, which all of a laptop's commands share.
 */
struct signature api_request_signature(const struct api_request *call);

/* For a call that acts on a running sandbox. A reply of status 0 says that it runs, and that the caller may.
 */
struct reply api_request_check_sandbox(struct api_request *call, const char *instance);
