/* The open connections of the control socket. */
#pragma once

#include "sandbox/control/control.h"
#include "sandbox/supervisor/context.h"

struct client {
    uv_poll_t poll; /* first, so that its address is the client's */
    int fd;
    uint64_t sync; /* the one that it waits for, or 0 */
    uint64_t sync_asked_at;
    json_t *result;                  /* the fields of the answer that follows that sync; may be NULL */
    bool has_operation;              /* it has begun one, which was admitted */
    bool has_terminal;               /* its command has the operator's */
    struct running_command *command; /* until its end is logged; NULL for a file call */
    struct link link;
};

/* Tells those who are running a command. `type` is CONTROL_NOTICE, CONTROL_FROZEN or CONTROL_THAWED. */
void clients_notify(struct supervisor *supervisor, enum control_type type, const char *text);

enum clients_kind {
    CLIENTS_WITH_A_TERMINAL,
    CLIENTS_WITHOUT_ONE,
};

/* The same for some of them. Returns whether there was any. */
bool clients_notify_some(struct supervisor *supervisor, enum clients_kind kind, enum control_type type,
                         const char *text);
