/* The open connections of the control socket. */
#pragma once

#include "sandbox/control/control.h"
#include "sandbox/supervisor/context.h"

/* All zeros until the client begins an operation. */
struct operation_state {
    bool is_admitted;
    uint64_t command; /* its number in this sandbox; 0 for a file call */
    uint64_t began_at;
    bool has_ended;
};

struct client {
    uv_poll_t poll; /* first, so that its address is the client's */
    int fd;
    uint64_t sync;  /* the one that it waits for, or 0 */
    json_t *result; /* the fields of the answer that follows that sync; may be NULL */
    struct operation_state operation;
    struct link link;
};

/* Tells those who are running a command. `type` is CONTROL_NOTICE, CONTROL_FROZEN or CONTROL_THAWED. */
void clients_notify(struct supervisor *supervisor, enum control_type type, const char *text);
