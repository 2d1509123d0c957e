#include "sandbox/supervisor/supervisor.h"

#include "base/exit_status.h"
#include "base/json.h"
#include "git/mirror.h"
#include "program/message.h"
#include "sandbox/files/workspace.h"
#include "sandbox/host_ports.h"
#include "sandbox/log/log_store.h"
#include "sandbox/secrets.h"
#include "sandbox/ssh/agent_filter.h"
#include "sandbox/state.h"
#include "sandbox/supervisor/commands.h"
#include "sandbox/supervisor/control_server.h"
#include "sandbox/supervisor/end_records.h"
#include "sandbox/supervisor/guard_watch.h"
#include "sandbox/supervisor/host_link.h"
#include "sandbox/supervisor/idle_timer.h"
#include "sandbox/supervisor/launch_record.h"
#include "sandbox/supervisor/operations.h"
#include "sandbox/supervisor/reload.h"
#include "sandbox/supervisor/tripwire.h"
#include "sandbox/supervisor/upkeep.h"
#include "system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <uv.h>

#define LOG_RETRY_MS 100
#define GUARD_CHECK_MS 100
#define SECRET_COMMAND_MS 60000 /* a password manager may ask for a fingerprint */

/* The others are a sandbox's own business, such as a client that waits for its server to start. */
static bool could_be_a_host_port(const struct supervisor *supervisor, uint16_t port)
{
    struct arena_mark mark = arena_mark();
    bool could_be = supervisor->is_serving && host_ports_is_listening(port) &&
                    !host_ports_find_owner(supervisor->sandbox->spec, port);

    arena_release(mark);
    return could_be;
}

static bool write_sidecar_record(void *owner, struct slice line, const json_t *record)
{
    struct supervisor *supervisor = owner;
    bool is_refusal = json_object_get(record, "conn") && strcmp(json_text(record, "decision"), "deny") == 0;

    if (strcmp(json_text(record, "event"), "loopback_refused") == 0 &&
        !could_be_a_host_port(supervisor, (uint16_t)json_number_at(record, "port")))
        return true;
    if (!log_writer_add(&supervisor->log, line, is_refusal ? LOG_REFUSAL : LOG_FREE))
        return false;
    if (supervisor->is_serving) {
        idle_timer_note(supervisor, record);
        tripwire_note(supervisor, record);
    }
    return true;
}

static void on_verdict(struct gateway_link *link, const json_t *verdict)
{
    tripwire_take_verdict(link->loop->data, verdict);
}

static void on_stop(struct gateway_link *link, const char *by)
{
    context_stop_sandbox(link->loop->data, by);
}

static void on_written(struct log_writer *log, struct slice line)
{
    gateway_link_note(&CONTAINER_OF(log, struct supervisor, log)->gateway, line);
}

static void on_wait(struct gateway_link *link, const struct grant_entry *request)
{
    struct supervisor *supervisor = link->loop->data;
    const struct spec *spec = supervisor->sandbox->spec;

    if (!request) {
        clients_notify_some(supervisor, CLIENTS_WITH_A_TERMINAL, CONTROL_SETTLED, "");
        return;
    }
    bool has_terminal = clients_notify_some(supervisor, CLIENTS_WITH_A_TERMINAL, CONTROL_WAITING,
                                            wait_notice_for_terminal(spec, request).text);
    if (!spec->is_for_one_command)
        clients_notify_some(supervisor, CLIENTS_WITHOUT_ONE, CONTROL_NOTICE,
                            wait_notice_words(spec, request).text);
    else if (!has_terminal)
        wait_notice_tell(&link->notice, spec, request);
}

/* Only the client knows whether its command is drawing. */
static bool divert_to_terminal(void *supervisor, const char *text)
{
    struct arena_mark mark = arena_mark();
    bool is_taken =
        clients_notify_some(supervisor, CLIENTS_WITH_A_TERMINAL, CONTROL_NOTICE, arena_printable(text));

    arena_release(mark);
    return is_taken;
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

/* A sidecar that did not stop in order may have had records that it had not sent. */
static void log_lost_sidecar(struct supervisor *supervisor, const char *cause)
{
    struct audit_record record;

    log_writer_begin(&supervisor->log, &record, "sidecar_lost");
    audit_record_text(&record, "detail", cause);
    log_writer_report(&supervisor->log, &record, LOG_FREE);
}

static void cut_off(struct supervisor *supervisor)
{
    struct child_result result = sidecar_link_end(&supervisor->sandbox->sidecar);

    message("the sidecar has stopped (status %d), so the sandbox is cut off. %s", result.status,
            result.errors);
    log_lost_sidecar(supervisor, result.errors[0] ? result.errors
                                                  : arena_format("it ended with status %d", result.status));
    supervisor->is_cut_off = true;
    if (!supervisor->freeze)
        context_set_status(supervisor, SANDBOX_CUT_OFF);
    gateway_link_end(&supervisor->gateway);
}

/* Without receipts the sidecar lets nothing new through. So while the log takes nothing, nothing passes. */
static void on_channel(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    struct sidecar_link *sidecar = &supervisor->sandbox->sidecar;
    uint64_t synced_before = sidecar->synced;
    enum sidecar_link_state state = sidecar_link_advance(sidecar);

    (void)events;
    if (sidecar->synced != synced_before)
        log_writer_catch_up(&supervisor->log);
    gateway_link_report(&supervisor->gateway);
    control_server_confirm_syncs(supervisor);
    if (state == SIDECAR_LINK_OPEN && status == 0)
        return;

    control_server_fail_syncs(supervisor);
    uv_poll_stop(poll);
    if (state == SIDECAR_LINK_ENDED) {
        uv_close((uv_handle_t *)poll, NULL);
        cut_off(supervisor);
    } else {
        uv_timer_start(&supervisor->log_retry, on_log_retry, LOG_RETRY_MS, 0);
    }
}

static void on_ending(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    uv_stop(poll->loop);
}

static void on_signal(uv_poll_t *poll, int status, int events)
{
    struct signalfd_siginfo caught = {0};
    int fd;

    uv_fileno((uv_handle_t *)poll, &fd);
    if (read(fd, &caught, sizeof caught) == sizeof caught && caught.ssi_signo == SIGUSR1)
        upkeep_run(poll->loop->data);
    else
        on_ending(poll, status, events);
}

static void on_guard_check(uv_timer_t *timer)
{
    guard_watch_check(timer->loop->data);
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

static void serve(struct supervisor *supervisor, int signals)
{
    struct sandbox *sandbox = supervisor->sandbox;
    uv_timer_t *const timers[] = {&supervisor->log_retry, &supervisor->guard_check, &supervisor->idle_timer,
                                  &supervisor->upkeep};
    uv_poll_t *const polls[] = {&supervisor->control,  &supervisor->channel, &supervisor->changes,
                                &supervisor->init,     &supervisor->signals, &supervisor->launcher,
                                &supervisor->host_link};

    list_init(&supervisor->commands);
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        uv_timer_init(&supervisor->loop, timers[i]);
    if (supervisor->guard_count > 0)
        uv_timer_start(&supervisor->guard_check, on_guard_check, 0, GUARD_CHECK_MS);
    control_server_start(supervisor);
    upkeep_start(supervisor);
    host_link_serve(supervisor);
    watch(supervisor, &supervisor->channel, sandbox->sidecar.fd, on_channel);
    watch(supervisor, &supervisor->changes, supervisor->files.fd, on_changes);
    watch(supervisor, &supervisor->init, sandbox->init_socket, commands_on_init);
    watch(supervisor, &supervisor->signals, signals, on_signal);
    if (!sandbox->spec->is_detached)
        watch(supervisor, &supervisor->launcher, supervisor->launcher_socket, on_ending);
    supervisor->is_serving = true;
    if (sandbox->spec->is_for_one_command)
        message_divert(divert_to_terminal, supervisor);
    gateway_link_connect(&supervisor->gateway);
    log_store_prune_if_due(sandbox->spec->log_retention);
    idle_timer_reset(supervisor);
    reload_start(supervisor);
    uv_run(&supervisor->loop, UV_RUN_DEFAULT);

    supervisor->is_serving = false;
    guard_watch_check(supervisor);
    supervisor->gateway.on_verdict = NULL;
    supervisor->gateway.on_stop = NULL;
    commands_check_memory(supervisor);
    if (supervisor->cause_of_end[0])
        message("the sandbox has been ended: %s", supervisor->cause_of_end);
    control_server_close_all(supervisor);
    commands_close_all(supervisor);
    for (size_t i = 0; i < COUNT_OF(timers); i++)
        close_if_open(timers[i]);
    for (size_t i = 0; i < COUNT_OF(polls); i++)
        close_if_open(polls[i]);
}

/* After the sandbox's processes have ended, which must not wait for a slow gateway. */
static void finish_serving(struct supervisor *supervisor, struct error *error)
{
    file_watch_catch_up(&supervisor->files);
    const struct record_filter *sidecar = &supervisor->sandbox->sidecar.filter;
    if (!supervisor->is_cut_off && sidecar->has_started && !sidecar->has_stopped)
        log_lost_sidecar(supervisor, "it did not stop in order");
    if (!log_writer_finish(&supervisor->log, error) && !supervisor->cause_of_end[0])
        snprintf(supervisor->cause_of_end, sizeof supervisor->cause_of_end, "%s", error_cause(error).text);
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
    return process_catch_signals((const int[]){SIGTERM, SIGINT, SIGHUP, SIGUSR1, 0});
}

/* Whoever reads the launcher's output must not be kept waiting for its end. */
static bool close_standard_streams(bool keeps_errors)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    return dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 &&
           (keeps_errors || dup2(nothing, STDERR_FILENO) >= 0) && chdir("/") == 0;
}

/* What must hold before the backend makes anything. */
static bool prepare(struct supervisor *supervisor, struct error *error)
{
    struct spec *spec = supervisor->sandbox->spec;

    secrets_hide(&spec->policy.secrets, false);
    guard_watch_start(supervisor);
    if (spec->git_plan_count > 0)
        supervisor->git_watcher = git_watcher_start(supervisor->sandbox->state.instance);
    if (spec->ssh_agent)
        supervisor->ssh_agent = agent_filter_start(spec, error);
    return supervisor->ssh_agent >= 0 &&
           secrets_fetch(&spec->policy.secrets, spec, SECRET_COMMAND_MS, error) &&
           control_server_listen(supervisor, error) && host_link_listen(supervisor, error) &&
           operations_admit_background_command(supervisor, error) &&
           file_watch_start(&supervisor->files, &supervisor->log, error);
}

static bool announce_start(struct supervisor *supervisor, struct error *error)
{
    struct sandbox *sandbox = supervisor->sandbox;

    /* The probe's record comes before that of any command. */
    sidecar_link_catch_up(&sandbox->sidecar, ++supervisor->syncs);
    launch_record_write(supervisor);
    sandbox->state.status = SANDBOX_RUNNING;
    sandbox->state.supervisor = getpid();
    if (!state_save(&sandbox->state, error))
        return false;
    if (uv_loop_init(&supervisor->loop) != 0 || !close_standard_streams(!sandbox->spec->is_detached))
        return error_add(error, "cannot set up the supervisor: %s", strerror(errno));
    supervisor->loop.data = supervisor;
    return control_send(supervisor->launcher_socket, CONTROL_DONE,
                        json_pack("{so}", "state", state_to_json(&sandbox->state)), -1);
}

/* Returns what the last sync has to tell. */
static struct string_list stop_helpers(struct supervisor *supervisor)
{
    agent_filter_stop(supervisor->ssh_agent);
    git_watcher_stop(&supervisor->git_watcher);
    return git_mirror_finish(supervisor->sandbox->state.instance);
}

/* Returns whether nothing of the sandbox is left. */
static bool take_down(struct supervisor *supervisor, bool has_started, struct error *error)
{
    struct sandbox *sandbox = supervisor->sandbox;
    bool may_return_early = sandbox->backend->stop(sandbox) && has_started;

    struct string_list git_notes = stop_helpers(supervisor);

    if (has_started) {
        guard_watch_check(supervisor);
        end_records_write(supervisor, git_notes);
        finish_serving(supervisor, error);
    }
    if (may_return_early && !error_is_set(error) && close_standard_streams(false))
        control_send(supervisor->launcher_socket, CONTROL_STOPPED, NULL, -1);
    return sandbox->backend->clear(sandbox, error);
}

int supervisor_run(struct sandbox *sandbox, struct log_file log, int launcher_socket)
{
    int signals = defer_signals();
    struct error error = {0};
    struct supervisor supervisor = {
        .sandbox = sandbox,
        .launcher_socket = launcher_socket,
        .log = {.file = log, .spec = sandbox->spec, .on_written = on_written},

        .gateway = {.sandbox = sandbox,
                    .loop = &supervisor.loop,
                    .on_verdict = on_verdict,
                    .on_stop = on_stop,
                    .on_wait = on_wait},
    };

    sandbox->state.audit_path = supervisor.log.file.path; /* which can change */
    sandbox->sidecar = sidecar_link_of(write_sidecar_record, &supervisor);
    bool is_prepared = prepare(&supervisor, &error);
    bool has_started =
        is_prepared && sandbox->backend->start(sandbox, &error) && announce_start(&supervisor, &error);
    if (has_started)
        serve(&supervisor, signals);
    close(supervisor.control_fd);

    if (supervisor.cause_of_end[0])
        sandbox->state.cause_of_end = supervisor.cause_of_end;
    context_set_status(&supervisor, SANDBOX_STOPPING);
    if (!is_prepared)
        stop_helpers(&supervisor);
    bool is_gone = !is_prepared || take_down(&supervisor, has_started, &error);

    if (!is_gone && !supervisor.cause_of_end[0])
        snprintf(supervisor.cause_of_end, sizeof supervisor.cause_of_end, "%s", error_cause(&error).text);

    /* A detached sandbox keeps its state after such an end, so that other commands can say why it is dead. */
    sandbox->state.cause_of_end = supervisor.cause_of_end[0] ? supervisor.cause_of_end : NULL;
    bool keeps_state =
        !is_gone || (sandbox->state.cause_of_end && sandbox->spec->is_detached && !supervisor.was_stopped);
    if (is_gone && supervisor.was_stopped && sandbox->spec->is_detached)
        workspace_tidy(sandbox->spec->workspace);
    if (!keeps_state || state_check_file(&sandbox->state) == STATE_FILE_TAKEN)
        state_forget(&sandbox->state);
    else
        context_set_status(&supervisor, SANDBOX_STOPPING);
    if (!has_started)
        control_send(launcher_socket, CONTROL_FAILED, control_write_error(&error), -1);
    message_error(&error);
    return has_started && is_gone ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;
}
