/* One call to a gateway, on a connection of its own: JSON goes out, and JSON comes back. */
#pragma once

#include "approval/client/remote.h"

#include <jansson.h>

struct call_plan {
    const char *method;
    const char *route;
    json_t *body;          /* taken over; may be NULL */
    const char *token;     /* NULL for the remote's own */
    unsigned held_seconds; /* how long the gateway may sit on it, beyond the usual patience */
};

struct call_result {
    unsigned status;   /* 0 if no answer came */
    json_t *body;      /* an object, unless the call failed */
    char failure[320]; /* empty after a success; may quote the gateway */
};

/* The call has ended by the time that this runs. The body is released afterwards. */
typedef void call_callback(void *owner, const struct call_result *result);

struct call;

/* Never calls back before it returns. NULL when memory runs out. */
struct call *call_start(struct remote *remote, struct call_plan plan, call_callback *on_done, void *owner);

/* For a call that has not called back. Safe for NULL. */
void call_cancel(struct call *call);

/* On a loop of its own, with a remote that is not started. The caller releases the body. */
struct call_result call_and_wait(const struct remote *remote, struct call_plan plan);
