#include "approval/gateway/gateway.h"

#include "approval/gateway/activity.h"
#include "approval/gateway/api.h"
#include "approval/gateway/host_facts.h"
#include "approval/gateway/sandboxes.h"

#define HOUSEKEEPING_MS 1000

static void keep_house(uv_timer_t *timer)
{
    struct gateway *gateway = CONTAINER_OF(timer, struct gateway, housekeeping);

    database_begin(gateway->database, OUTLASTS_A_CRASH);
    sandboxes_sweep(gateway);
    api_commit(gateway);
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

void gateway_run(const struct gateway_plan *plan, struct database *database)
{
    struct gateway gateway = {.plan = plan, .database = database, .stirred_instances = json_object()};
    sigset_t caught;

    INVARIANT(gateway.stirred_instances && uv_loop_init(&gateway.loop) == 0);
    catch_signals(&gateway, &caught);
    server_start(&gateway.server, &gateway.loop, &api_hooks, plan->tcp_fd, plan->unix_fd);
    database_begin(database, OUTLASTS_A_CRASH);
    gateway.revision = database->now; /* unlike any that an earlier run gave out */
    sandboxes_expect_all(&gateway);
    sandboxes_sweep(&gateway);
    api_commit(&gateway);
    uv_timer_init(&gateway.loop, &gateway.housekeeping);
    uv_timer_start(&gateway.housekeeping, keep_house, HOUSEKEEPING_MS, HOUSEKEEPING_MS);
    uv_run(&gateway.loop, UV_RUN_DEFAULT);

    sigprocmask(SIG_BLOCK, &caught, NULL); /* closing their handles restores the default */
    activity_cancel(&gateway);
    server_stop(&gateway.server);
    uv_close((uv_handle_t *)&gateway.housekeeping, NULL);
    for (size_t i = 0; i < COUNT_OF(gateway.signals); i++)
        uv_close((uv_handle_t *)&gateway.signals[i], NULL);
    uv_run(&gateway.loop, UV_RUN_DEFAULT);
    uv_loop_close(&gateway.loop);
    json_decref(gateway.stirred_instances);
    host_facts_release();
}
