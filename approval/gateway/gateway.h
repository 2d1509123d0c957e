/* The gateway: it keeps all of a user's requests and decisions, and serves its API and its page. */
#pragma once

#include "approval/gateway/database.h"
#include "approval/gateway/server.h"
#include "base/string_list.h"

struct gateway_plan {
    const char *token;        /* the operator's */
    struct string_list names; /* that it goes by, besides localhost and addresses */
    const char *log_folder;
    int tcp_fd;
    int unix_fd;
    bool (*is_alive)(const char *instance); /* for a sandbox that has enrolled as local */
};

struct gateway {
    uv_loop_t loop;
    const struct gateway_plan *plan;
    struct database *database;
    struct server server;
    uv_timer_t housekeeping;
    uv_signal_t signals[3];
    json_int_t pruned_at;
    struct survey *survey; /* of the logs, while one is under way */

    /* Who has to be woken once the transaction is committed. */
    json_t *stirred_instances; /* as keys */
    bool has_changed;
    json_int_t revision; /* of what an operator can see */
    bool has_complained;
};

/*
 * Serves until SIGTERM, SIGINT or SIGHUP, which the caller may have blocked so far. It closes the plan's
 * sockets.
 */
void gateway_run(const struct gateway_plan *plan, struct database *database);
