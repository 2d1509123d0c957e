#include "approval/gateway/gateway.h"

#include "approval/gateway/api/handlers.h"
#include "approval/gateway/api/router.h"
#include "approval/gateway/host_facts.h"
#include "approval/gateway/store/clock_table.h"
#include "approval/gateway/store/request_table.h"
#include "approval/gateway/store/sandbox_table.h"

#define CLEANUP_INTERVAL_MS 1000
#define GRACE_AT_START_MS 8000 /* longer than a sidecar's longest back-off */
#define HISTORY_KEPT_MS (30 * DAY_MS)
#define SILENCE_MAX_MS (90 * DAY_MS)

static void clean_up(struct gateway *gateway)
{
    struct database *database = gateway->database;

    gateway->has_changed |= sandbox_table_disconnect_expired(database);
    json_t *absent = sandbox_table_list_absent(database, SILENCE_MAX_MS);
    for (size_t i = 0; i < json_array_size(absent); i++) {
        const json_t *sandbox = json_array_get(absent, i);
        const char *instance = json_text(sandbox, "instance");
        bool is_gone = json_number_at(sandbox, "is_silent") || json_number_at(sandbox, "is_pod") ||
                       !gateway->options->is_alive(instance);

        if (is_gone && sandbox_table_end(database, instance))
            gateway_state_notify(gateway, instance);
    }
    json_decref(absent);
    base_policy_revoke_forbidden(gateway);
    if (database->now - gateway->pruned_at > HOUR_MS) {
        gateway->pruned_at = database->now;
        gateway->has_changed |= request_table_prune(database, HISTORY_KEPT_MS);
        sandbox_table_prune(database, HISTORY_KEPT_MS);
    }
}

static void on_cleanup_due(uv_timer_t *timer)
{
    struct gateway *gateway = CONTAINER_OF(timer, struct gateway, cleanup_timer);

    indexer_tick(&gateway->indexer);
    if (gateway->options->tls)
        server_tls_refresh(gateway->options->tls);

    router_begin(gateway, DURABILITY_NORMAL);
    clean_up(gateway);
    router_commit(gateway);
    /* On its own, so that a full disk does not undo the rest. */
    router_begin(gateway, DURABILITY_NORMAL);
    clock_table_advance(gateway->database);
    router_commit(gateway);
}

static void on_signal(uv_signal_t *handle, int number)
{
    (void)number;
    uv_stop(handle->loop);
}

static void catch_signals(struct gateway *gateway, sigset_t *caught)
{
    static const int numbers[COUNT_OF(gateway->signals)] = {SIGTERM, SIGINT, SIGHUP};

    sigemptyset(caught);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(&gateway->loop, &gateway->signals[i]);
        if (numbers[i] == SIGHUP && signal(SIGHUP, SIG_IGN) == SIG_IGN)
            continue; /* under nohup */
        uv_signal_start(&gateway->signals[i], on_signal, numbers[i]);
        sigaddset(caught, numbers[i]);
    }
    sigprocmask(SIG_UNBLOCK, caught, NULL);
}

void gateway_run(const struct gateway_options *options, struct database *database)
{
    struct gateway gateway = {.options = options, .database = database, .instances_to_notify = json_object()};
    sigset_t caught;

    INVARIANT(gateway.instances_to_notify && uv_loop_init(&gateway.loop) == 0);
    catch_signals(&gateway, &caught);
    host_facts_load();
    jobs_init(&gateway.jobs, &gateway.loop);
    gateway.indexer = (struct indexer){&gateway.jobs, &options->logs};
    gateway.summaries.folder = options->logs.summaries;
    indexer_tick(&gateway.indexer);
    if (options->webhook)
        webhook_start(options->webhook, &gateway.loop);
    if (options->kubernetes)
        INVARIANT(gateway_endpoint_start(&options->kubernetes->api_server, &gateway.loop, NULL,
                                         &(struct error){0}));
    server_start(&gateway.server, &gateway.loop, &router_hooks, options->tcp_fd, options->unix_fd);
    gateway.server.tls = options->tls;
    gateway.must_resume_clock = true;
    router_begin(&gateway, DURABILITY_NORMAL);
    gateway.revision = database->now; /* unlike any that an earlier run gave out */
    sandbox_table_connect_all(database, GRACE_AT_START_MS);
    clean_up(&gateway);
    router_commit(&gateway);
    uv_timer_init(&gateway.loop, &gateway.cleanup_timer);
    uv_timer_start(&gateway.cleanup_timer, on_cleanup_due, CLEANUP_INTERVAL_MS, CLEANUP_INTERVAL_MS);
    uv_run(&gateway.loop, UV_RUN_DEFAULT);

    sigprocmask(SIG_BLOCK, &caught, NULL); /* closing their handles restores the default */
    jobs_cancel_readers(&gateway.jobs);
    if (options->webhook)
        webhook_stop(options->webhook);
    server_stop(&gateway.server);
    uv_close((uv_handle_t *)&gateway.cleanup_timer, NULL);
    for (size_t i = 0; i < COUNT_OF(gateway.signals); i++)
        uv_close((uv_handle_t *)&gateway.signals[i], NULL);
    uv_run(&gateway.loop, UV_RUN_DEFAULT);
    if (options->kubernetes)
        gateway_endpoint_stop(&options->kubernetes->api_server);
    uv_loop_close(&gateway.loop);
    json_decref(gateway.instances_to_notify);
    host_facts_release();
}
