/* What the parts of a supervisor share. Only they include this. */
#pragma once

#include "base/list.h"
#include "sandbox/supervisor/file_watch.h"
#include "sandbox/supervisor/gateway_link.h"
#include "sandbox/supervisor/guard_watch.h"

struct supervisor {
    uv_loop_t loop; /* its data is the supervisor */
    struct sandbox *sandbox;
    int launcher_socket;
    struct log_writer log;
    struct guard_watch guards;
    struct gateway_link gateway;
    struct file_watch files;
    uv_poll_t channel;
    uv_poll_t changes;
    uv_poll_t endings[3];
    uv_timer_t log_retry;
    uv_timer_t guard_check;
    bool is_serving;
    bool is_cut_off;
    char cause_of_end[PATH_MAX + 256]; /* empty, unless the supervisor has ended the sandbox */

    /* control_server.c */
    uv_poll_t control;
    int control_fd;
    struct link clients;
    uint64_t syncs;

    /* reload.c */
    struct arena_mark before_reloads;

    /* operations.c */
    uint64_t commands;

    /* idle_timer.c */
    uv_timer_t idle_timer;
    uint64_t users; /* operations, and connections to published ports */

    /* tripwire.c */
    uint32_t violations;
    json_t *trail;
    json_t *freeze; /* as the gateway is told of it; NULL unless it is frozen */
};

void context_set_status(struct supervisor *supervisor, enum sandbox_status status);

/* Logs an `end` record with this reason, and stops the loop. The formatted cause is for people. */
PRINTF_LIKE(3)
void context_end_sandbox(struct supervisor *supervisor, const char *reason, const char *format, ...);
