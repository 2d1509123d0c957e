#include "sandbox/supervisor.h"

#include "common/list.h"
#include "common/message.h"
#include "common/packet.h"
#include "sandbox/control.h"
#include "sandbox/gateway_link.h"
#include "sandbox/guard_watch.h"
#include "sandbox/init/protocol.h"
#include "sandbox/reloading.h"
#include "sandbox/state.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <uv.h>

#define LOG_RETRY_MS 100
#define GUARD_CHECK_MS 100

struct supervisor {
    uv_loop_t loop;
    struct sandbox *sandbox;
    uv_poll_t control;
    uv_poll_t channel;
    uv_poll_t endings[3];
    uv_timer_t log_retry;
    uv_timer_t guard_check;
    const struct guard_watch *guards;
    int control_fd;
    uint64_t syncs;
    struct link callers;
    struct gateway_link gateway;
};

struct caller {
    uv_poll_t poll; /* first, so that its address is the caller's */
    int fd;
    uint64_t sync; /* the one that it waits for, or 0 */
    struct link link;
};

static void set_status(struct sandbox *sandbox, const char *status)
{
    json_object_set_new(sandbox->record, "status", json_string(status));
    state_save(sandbox->record);
}

static void free_caller(uv_handle_t *poll)
{
    free(poll);
}

static void answer(struct caller *caller, bool is_done)
{
    send(caller->fd, &(char){is_done ? CONTROL_DONE : CONTROL_FAILED}, 1, MSG_NOSIGNAL);
    list_remove(&caller->link);
    uv_close((uv_handle_t *)&caller->poll, free_caller);
    close(caller->fd);
}

static void answer_syncs(struct supervisor *supervisor, uint64_t through, bool is_done)
{
    for (struct link *link = supervisor->callers.next; link != &supervisor->callers;) {
        struct caller *caller = CONTAINER_OF(link, struct caller, link);
        link = link->next;
        if (caller->sync > 0 && caller->sync <= through)
            answer(caller, is_done);
    }
}

static void on_request(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    struct sandbox *sandbox = supervisor->sandbox;
    struct caller *caller = (struct caller *)poll;
    char request = 0;
    int fd;

    (void)status;
    (void)events;
    packet_receive(caller->fd, &request, 1, &fd, 1);
    if (request == CONTROL_DOWN)
        uv_stop(poll->loop);
    if (request == CONTROL_GATEWAY)
        gateway_link_connect(&supervisor->gateway);
    if (request == CONTROL_RELOAD &&
        reloading_serve(sandbox, fd, guard_watch_find_lost(supervisor->guards))) {
        gateway_link_follow_policy(&supervisor->gateway);
        request = CONTROL_SYNC;
    }
    if (request == CONTROL_COMMAND)
        answer(caller, packet_send(sandbox->door, &(char){DOOR_COMMAND}, 1, &fd, 1));
    else if (request == CONTROL_SYNC && !uv_is_active((uv_handle_t *)&supervisor->log_retry) &&
             sidecar_link_ask_sync(&sandbox->sidecar, supervisor->syncs + 1))
        caller->sync = ++supervisor->syncs;
    else
        answer(caller, request == CONTROL_DOWN || request == CONTROL_GATEWAY);
    if (fd >= 0)
        close(fd);
}

static void on_caller(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    int fd = accept4(supervisor->control_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct caller *caller = fd >= 0 ? calloc(1, sizeof *caller) : NULL;

    (void)status;
    (void)events;
    if (!caller || uv_poll_init(poll->loop, &caller->poll, fd) != 0) {
        free(caller);
        close(fd);
        return;
    }
    caller->fd = fd;
    list_append(&supervisor->callers, &caller->link);
    uv_poll_start(&caller->poll, UV_READABLE, on_request);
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
    answer_syncs(supervisor, sandbox->sidecar.synced, true);
    if (state == SIDECAR_LINK_OPEN && status == 0)
        return;
    answer_syncs(supervisor, UINT64_MAX, false);
    uv_poll_stop(poll);
    if (state != SIDECAR_LINK_ENDED) {
        uv_timer_start(&supervisor->log_retry, on_log_retry, LOG_RETRY_MS, 0);
        return;
    }
    uv_close((uv_handle_t *)poll, NULL);
    struct child_result result = sidecar_link_end(&sandbox->sidecar);
    message("the sidecar has stopped (status %d), so the sandbox is cut off. %s", result.status,
            result.errors);
    set_status(sandbox, "cut off");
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
    const struct supervisor *supervisor = timer->loop->data;

    if (guard_watch_find_lost(supervisor->guards))
        uv_stop(timer->loop);
}

/* Returns whether there was one. The record then stays, so that `exec` can say why the sandbox is dead. */
static bool tell_of_lost_guard(struct sandbox *sandbox, const struct guard_watch *guards)
{
    const char *lost = guard_watch_find_lost(guards);

    if (!lost)
        return false;
    const char *cause =
        keep_format("%s was replaced on the host, and so was no longer read-only in the sandbox. "
                    "Check its content",
                    keep_printable(lost));
    message("the sandbox has been ended: %s", cause);
    json_object_set_new(sandbox->record, "cause_of_end", json_string(cause));
    return true;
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
    list_init(&supervisor->callers);
    uv_timer_init(&supervisor->loop, &supervisor->log_retry);
    uv_timer_init(&supervisor->loop, &supervisor->guard_check);
    if (supervisor->guards->paths.count > 0)
        uv_timer_start(&supervisor->guard_check, on_guard_check, 0, GUARD_CHECK_MS);
    watch(supervisor, &supervisor->control, supervisor->control_fd, on_caller);
    watch(supervisor, &supervisor->channel, supervisor->sandbox->sidecar.fd, on_channel);
    watch(supervisor, &supervisor->endings[0], supervisor->sandbox->lifeline, on_ending);
    watch(supervisor, &supervisor->endings[1], signals, on_ending);
    watch(supervisor, &supervisor->endings[2], tether, on_ending);
    gateway_link_connect(&supervisor->gateway);
    log_store_prune_if_due(supervisor->sandbox->spec->log_terms);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);

    while (!list_is_empty(&supervisor->callers))
        answer(CONTAINER_OF(supervisor->callers.next, struct caller, link), false);
    close_if_open(&supervisor->log_retry);
    close_if_open(&supervisor->guard_check);
    close_if_open(&supervisor->control);
    close_if_open(&supervisor->channel);
    for (size_t i = 0; i < COUNT_OF(supervisor->endings); i++)
        close_if_open(&supervisor->endings[i]);
}

/* After the sandbox's processes have ended, which must not wait for a slow gateway. */
static void take_leave(struct supervisor *supervisor)
{
    log_writer_finish(&supervisor->sandbox->sidecar.log);
    gateway_link_end(&supervisor->gateway);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);
    uv_loop_close(&supervisor->loop);
}

/* They wait until the start is over, so that what it made is known and can be removed. */
static int defer_signals(void)
{
    sigset_t set;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return signalfd(-1, &set, SFD_CLOEXEC);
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
    struct guard_watch guards = guard_watch_start(&sandbox->spec->mounts);
    int control_fd = control_listen(json_text(sandbox->record, "control"));
    struct supervisor supervisor = {.sandbox = sandbox,
                                    .guards = &guards,
                                    .control_fd = control_fd,
                                    .gateway = {sandbox, &supervisor.loop}};

    if (control_fd < 0)
        message("cannot listen at %s: %s", json_text(sandbox->record, "control"), strerror(errno));
    bool has_started = control_fd >= 0 && backend->start(sandbox);
    if (has_started) {
        json_object_set_new(sandbox->record, "status", json_string("running"));
        json_object_set_new(sandbox->record, "supervisor", json_integer(getpid()));
        has_started = uv_loop_init(&supervisor.loop) == 0 && state_save(sandbox->record) &&
                      let_go_of_streams(!is_detached) && send(tether, "r", 1, MSG_NOSIGNAL) == 1;
    }
    supervisor.loop.data = &supervisor;
    if (has_started)
        serve(&supervisor, signals, is_detached ? -1 : tether);

    close(control_fd);
    bool keeps_record = has_started && tell_of_lost_guard(sandbox, &guards) && is_detached;
    set_status(sandbox, "stopping");
    bool may_return = control_fd >= 0 && backend->stop(sandbox);
    if (has_started)
        take_leave(&supervisor);
    if (may_return && has_started && let_go_of_streams(false))
        send(tether, "s", 1, MSG_NOSIGNAL);
    bool is_gone = control_fd < 0 || !backend->clear || backend->clear(sandbox);
    if (is_gone && !keeps_record)
        state_forget(sandbox->record);
    return has_started && is_gone ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;
}
