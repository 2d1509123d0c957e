#include "sandbox/supervisor/supervisor.h"

#include "init/protocol.h"
#include "program/message.h"
#include "sandbox/state.h"
#include "sandbox/supervisor/control_server.h"
#include "sandbox/supervisor/idle_timer.h"
#include "sandbox/supervisor/operations.h"
#include "sandbox/supervisor/tripwire.h"
#include "system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <uv.h>

#define LOG_RETRY_MS 100
#define GUARD_CHECK_MS 100

void supervisor_set_status(struct supervisor *supervisor, const char *status)
{
    json_object_set_new(supervisor->sandbox->record, "status", json_string(status));
    state_save(supervisor->sandbox->record);
}

void supervisor_end(struct supervisor *supervisor, const char *reason, const char *cause)
{
    struct log_writer *log = &supervisor->sandbox->sidecar.log;
    struct audit_record record;

    if (supervisor->cause_of_end)
        return;
    supervisor->cause_of_end = cause;
    log_writer_begin(log, &record, "end");
    audit_record_text(&record, "reason", reason);
    audit_record_text(&record, "detail", cause);
    log_writer_add(log, audit_record_end(&record), LOG_FREE);
    uv_stop(&supervisor->loop);
}

static void on_record(void *supervisor, const json_t *record)
{
    idle_timer_note(supervisor, record);
    tripwire_note(supervisor, record);
}

static void on_verdict(struct gateway_link *link, const json_t *verdict)
{
    tripwire_take_verdict(link->loop->data, verdict);
}

static void on_wait(struct gateway_link *link, const char *words)
{
    callers_tell(link->loop->data, CONTROL_NOTICE, words);
}

static void on_changes(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    file_watch_catch_up(&((struct supervisor *)poll->loop->data)->files);
}

static void on_channel(uv_poll_t *poll, int status, int events);

static void on_log_retry(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->loop->data;

    uv_poll_start(&supervisor->channel, UV_READABLE, on_channel);
    on_channel(&supervisor->channel, 0, 0);
}

/* Without receipts the sidecar lets nothing new through, so a log that takes nothing closes the gate. */
static void on_channel(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    struct sandbox *sandbox = supervisor->sandbox;
    enum sidecar_link_state state = sidecar_link_advance(&sandbox->sidecar);

    (void)events;
    gateway_link_report(&supervisor->gateway);
    callers_answer_syncs(supervisor, sandbox->sidecar.synced, true);
    if (state == SIDECAR_LINK_OPEN && status == 0)
        return;
    callers_answer_syncs(supervisor, UINT64_MAX, false);
    uv_poll_stop(poll);
    if (state != SIDECAR_LINK_ENDED) {
        uv_timer_start(&supervisor->log_retry, on_log_retry, LOG_RETRY_MS, 0);
        return;
    }
    uv_close((uv_handle_t *)poll, NULL);
    struct child_result result = sidecar_link_end(&sandbox->sidecar);
    message("the sidecar has stopped (status %d), so the sandbox is cut off. %s", result.status,
            result.errors);
    supervisor->is_cut_off = true;
    if (!supervisor->freeze)
        supervisor_set_status(supervisor, "cut off");
    gateway_link_end(&supervisor->gateway);
}

static void on_ending(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    uv_stop(poll->loop);
}

static void on_guard_check(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->loop->data;
    const char *lost = guard_watch_find_lost(&supervisor->guards);

    if (lost)
        supervisor_end(
            supervisor, "guard_lost",
            arena_format("%s was replaced on the host, and so was no longer read-only in the sandbox. "
                         "Check its content",
                         arena_printable(lost)));
}

static void watch(struct supervisor *supervisor, uv_poll_t *poll, int fd, uv_poll_cb on_readable)
{
    if (fd >= 0)
        INVARIANT(uv_poll_init(&supervisor->loop, poll, fd) == 0 &&
                  uv_poll_start(poll, UV_READABLE, on_readable) == 0);
}

static void close_if_open(void *handle)
{
    if (uv_handle_get_loop(handle) && !uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void serve(struct supervisor *supervisor, int signals, int tether)
{
    struct sandbox *sandbox = supervisor->sandbox;
    uv_timer_t *const timers[] = {&supervisor->log_retry, &supervisor->guard_check, &supervisor->idleness};

    supervisor->has_started = true;
    list_init(&supervisor->callers);
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        uv_timer_init(&supervisor->loop, timers[i]);
    if (supervisor->guards.paths.count > 0)
        uv_timer_start(&supervisor->guard_check, on_guard_check, 0, GUARD_CHECK_MS);
    watch(supervisor, &supervisor->control, supervisor->control_fd, callers_on_connection);
    watch(supervisor, &supervisor->channel, sandbox->sidecar.fd, on_channel);
    watch(supervisor, &supervisor->changes, supervisor->files.fd, on_changes);
    watch(supervisor, &supervisor->endings[0], sandbox->lifeline, on_ending);
    watch(supervisor, &supervisor->endings[1], signals, on_ending);
    watch(supervisor, &supervisor->endings[2], tether, on_ending);
    sandbox->sidecar.on_record = on_record;
    sandbox->sidecar.listener = supervisor;
    gateway_link_connect(&supervisor->gateway);
    log_store_prune_if_due(sandbox->spec->log_retention);
    idle_timer_reset(supervisor);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);

    on_guard_check(&supervisor->guard_check);
    sandbox->sidecar.on_record = NULL;
    supervisor->gateway.on_verdict = NULL;
    callers_dismiss(supervisor);
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        close_if_open(timers[i]);
    close_if_open(&supervisor->control);
    close_if_open(&supervisor->channel);
    close_if_open(&supervisor->changes);
    for (size_t i = 0; i < COUNT_OF(supervisor->endings); i++)
        close_if_open(&supervisor->endings[i]);
}

/* After the sandbox's processes have ended, which must not wait for a slow gateway. */
static void take_leave(struct supervisor *supervisor)
{
    file_watch_catch_up(&supervisor->files);
    log_writer_finish(&supervisor->sandbox->sidecar.log);
    gateway_link_end(&supervisor->gateway);
    while (uv_run(&supervisor->loop, UV_RUN_DEFAULT) != 0)
        continue; /* a stop may still have been due */
    uv_loop_close(&supervisor->loop);
}

/* They wait until the start is over, so that what it made is known and can be removed. */
static int defer_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return process_catch_signals((const int[]){SIGTERM, SIGINT, SIGHUP, 0});
}

/* Whoever reads the launcher's output must not be kept waiting for its end. */
static bool let_go_of_streams(bool keeps_errors)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    return dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 &&
           (keeps_errors || dup2(nothing, STDERR_FILENO) >= 0) && chdir("/") == 0;
}

int supervisor_run(struct sandbox *sandbox, const struct backend *backend, int tether)
{
    bool is_detached = sandbox->spec->is_detached;
    int signals = defer_signals();
    int control_fd = control_listen(json_text(sandbox->record, "control"));
    struct supervisor supervisor = {.sandbox = sandbox,
                                    .backend = backend,
                                    .guards = guard_watch_start(&sandbox->spec->mounts),
                                    .gateway = {sandbox, &supervisor.loop, on_verdict, on_wait},
                                    .control_fd = control_fd,
                                    .tether = tether};

    if (control_fd < 0)
        message("cannot listen at %s: %s", json_text(sandbox->record, "control"), strerror(errno));
    bool may_start = control_fd >= 0 && visits_admit_service(&supervisor) &&
                     file_watch_start(&supervisor.files, &sandbox->sidecar.log);
    bool has_started = may_start && backend->start(sandbox);
    if (has_started) {
        json_object_set_new(sandbox->record, "status", json_string("running"));
        json_object_set_new(sandbox->record, "supervisor", json_integer(getpid()));
        has_started = uv_loop_init(&supervisor.loop) == 0 && state_save(sandbox->record) &&
                      let_go_of_streams(!is_detached) &&
                      send(tether, &(char){TETHER_RUNNING}, 1, MSG_NOSIGNAL) == 1;
    }
    supervisor.loop.data = &supervisor;
    if (has_started)
        serve(&supervisor, signals, is_detached ? -1 : tether);

    close(control_fd);
    if (supervisor.cause_of_end) {
        message("the sandbox has been ended: %s", supervisor.cause_of_end);
        json_object_set_new(sandbox->record, "cause_of_end", json_string(supervisor.cause_of_end));
    }
    supervisor_set_status(&supervisor, "stopping");
    bool may_return = may_start && backend->stop(sandbox);
    if (has_started)
        take_leave(&supervisor);
    if (may_return && has_started && let_go_of_streams(false))
        send(tether, &(char){TETHER_STOPPED}, 1, MSG_NOSIGNAL);
    bool is_gone = !may_start || !backend->clear || backend->clear(sandbox);
    if (is_gone && !(supervisor.cause_of_end && is_detached)) /* otherwise `exec` can say why it is dead */
        state_forget(sandbox->record);
    return has_started && is_gone ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;
}
