/* What the parts of a supervisor share. Only they include this. */
#pragma once

#include "base/list.h"
#include "sandbox/supervisor/file_watch.h"
#include "sandbox/supervisor/gateway_link.h"
#include "sandbox/supervisor/guard_watch.h"

struct supervisor {
    uv_loop_t loop; /* its data is the supervisor */
    struct sandbox *sandbox;
    const struct backend *backend;
    struct guard_watch guards;
    struct gateway_link gateway;
    struct file_watch files;

    uv_poll_t channel;
    uv_poll_t changes;
    uv_poll_t endings[3];
    uv_timer_t log_retry;
    uv_timer_t guard_check;
    bool has_started;
    bool is_cut_off;
    const char *cause_of_end; /* if it was the supervisor's own doing */

    /* callers.c */
    uv_poll_t control;
    int control_fd;
    struct link callers;
    uint64_t syncs;

    /* visits.c */
    uint64_t commands;

    /* idleness.c */
    uv_timer_t idleness;
    uint64_t users; /* visits, and connections to published ports */
    int tether;

    /* tripwire.c */
    uint32_t violations;
    json_t *trail;
    json_t *freeze; /* as the gateway is told of it; NULL unless it is frozen */
};

void supervisor_set_status(struct supervisor *supervisor, const char *status);

/* Logs an `end` record with this reason, and stops the loop. `cause` is for people, and must last. */
void supervisor_end(struct supervisor *supervisor, const char *reason, const char *cause);
