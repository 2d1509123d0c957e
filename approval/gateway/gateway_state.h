/* What a running gateway's parts share. */
#pragma once

#include "approval/gateway/server.h"
#include "approval/gateway/store/database.h"

struct gateway_options {
    const char *token;        /* the operator's */
    struct string_list names; /* the host names that it accepts, besides localhost and addresses */
    const char *log_folder;
    int tcp_fd;
    int unix_fd;
    bool (*is_alive)(const char *instance); /* for a sandbox that has enrolled as local */
};

struct gateway {
    uv_loop_t loop;
    const struct gateway_options *options;
    struct database *database;
    struct server server;
    uv_timer_t cleanup_timer;
    uv_signal_t signals[3];
    bool must_resume_clock; /* until that has been stored */
    json_int_t pruned_at;
    struct activity_job *activity_job; /* while the logs are being read */
    json_int_t revision;               /* of what an operator can see */
    bool has_logged_failure;           /* of the database */

    /* Whose held calls are answered after the commit. */
    bool has_changed;            /* the operators' */
    json_t *instances_to_notify; /* these sidecars'; the instances are its keys */
};

static inline void gateway_state_notify(struct gateway *gateway, const char *instance)
{
    json_object_set_new(gateway->instances_to_notify, instance, json_true());
    gateway->has_changed = true;
}
