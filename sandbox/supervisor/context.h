/* What the parts of a supervisor share. Only they include this. */
#pragma once

#include "base/list.h"
#include "git/watcher.h"
#include "sandbox/supervisor/file_watch.h"
#include "sandbox/supervisor/gateway_link.h"

struct supervisor {
    uv_loop_t loop; /* its data is the supervisor */
    struct sandbox *sandbox;
    int launcher_socket;
    struct log_writer log;
    struct git_watcher git_watcher;
    pid_t ssh_agent;
    struct gateway_link gateway;
    struct file_watch files;
    uv_poll_t channel;
    uv_poll_t changes;
    uv_poll_t signals;
    uv_poll_t launcher;
    uv_timer_t log_retry;
    uv_timer_t guard_check;
    bool is_serving;
    bool is_cut_off;
    bool is_state_unsaved;
    bool was_stopped;                  /* by a person, at the gateway */
    char cause_of_end[PATH_MAX + 256]; /* empty, unless the supervisor has ended the sandbox */

    /* control_server.c */
    uv_poll_t control;
    int control_fd;
    struct link clients;
    size_t client_count;
    size_t client_limit;
    size_t operation_count;
    uint64_t syncs;

    /* guard_watch.c */
    struct guard *guards;
    size_t guard_count;

    /* host_link.c */
    uv_poll_t host_link;
    int host_link_fd;

    /* reload.c */
    struct arena_mark before_reloads;
    json_t *placeholders; /* those that the sandbox was started with, by name */

    /* commands.c */
    uv_poll_t init;
    struct lines init_answers;
    struct link commands;
    uint64_t command_count;
    uint64_t memory_kills;

    /* upkeep.c */
    uv_timer_t upkeep;
    bool was_log_in_the_store; /* when the state was last saved */

    /* idle_timer.c */
    uv_timer_t idle_timer;
    uint64_t users; /* operations, and connections to published ports */

    /* tripwire.c */
    uint32_t violations;
    json_t *trail;
    json_t *freeze; /* as the gateway is told of it; NULL unless it is frozen */
};

/* If the state file cannot be written now, that is tried again later. Clients ask the supervisor meanwhile.
 */
void context_set_status(struct supervisor *supervisor, enum sandbox_status status);

/* Logs an `end` record with this reason, and stops the loop. The formatted cause is for people. */
PRINTF_LIKE(3)
void context_end_sandbox(struct supervisor *supervisor, const char *reason, const char *format, ...);

/* Ends it as `postern down` would. */
void context_stop_sandbox(struct supervisor *supervisor, const char *by);
