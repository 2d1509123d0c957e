/* One call to a gateway, on a connection of its own: JSON goes out, and JSON comes back. */
#pragma once

#include "approval/client/gateway_endpoint.h"

#include <jansson.h>

struct gateway_call_plan {
    const char *method;
    const char *route;
    json_t *body;                           /* taken over; may be NULL */
    const char *token;                      /* NULL for the endpoint's own */
    unsigned held_seconds;                  /* how long the gateway may hold it, beyond the usual timeout */
    const union socket_address *dns_server; /* for gateway_call_and_wait; NULL for this machine's */
};

struct gateway_call_result {
    unsigned status;   /* 0 if no answer came */
    json_t *body;      /* an object, unless the call failed */
    char failure[320]; /* empty after a success; may quote the gateway */
};

/* The call has ended by the time that this runs. The body is released afterwards. */
typedef void gateway_call_callback(void *owner, const struct gateway_call_result *result);

struct gateway_call;

/* Never calls back before it returns. NULL when memory runs out. */
struct gateway_call *gateway_call_start(struct gateway_endpoint *endpoint, struct gateway_call_plan plan,
                                        gateway_call_callback *on_done, void *owner);

/* For a call that has not called back. Safe for NULL. */
void gateway_call_cancel(struct gateway_call *call);

/* On a loop of its own, with an endpoint that is not started. The caller releases the body. */
struct gateway_call_result gateway_call_and_wait(const struct gateway_endpoint *endpoint,
                                                 struct gateway_call_plan plan);
