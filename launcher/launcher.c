#include "launcher/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "approval/client/local_gateway.h"
#include "base/clock.h"
#include "base/notice.h"
#include "channel/channel.h"
#include "config/setting_marks.h"
#include "git/mirror.h"
#include "launcher/backends.h"
#include "launcher/end_report.h"
#include "launcher/logout.h"
#include "launcher/removal.h"
#include "launcher/surroundings/surroundings.h"
#include "launcher/trust/trust_folder.h"
#include "net/tcp_listen.h"
#include "sandbox/control/control_client.h"
#include "sandbox/host_ports.h"
#include "sandbox/spec_digest.h"
#include "sandbox/supervisor/supervisor.h"
#include "system/locks.h"
#include "system/path.h"
#include "system/reserve.h"
#include "system/state_folder.h"

/* Longer than the deadlines of the start's own steps. */
#define START_TIMEOUT_MS 600000
#define STOP_TIMEOUT_MS 5000

/* Only a file that exists can be hidden. A link to nothing is not followed: a sandbox may have left it. */
static bool make_audit_file(const char *path, struct error *error)
{
    struct stat status;

    if (mknod(path, S_IFREG | 0600, 0) == 0 || (errno == EEXIST && stat(path, &status) == 0))
        return true;
    return error_add(error, "cannot open the audit log \"%s\": %s", path, strerror(errno));
}

static struct string_list names_of(struct string_list variables)
{
    struct string_list names = {0};

    variables = string_list_last_values(variables);
    for (size_t i = 0; i < variables.count; i++) {
        struct slice variable = slice_of(variables.items[i]);
        STRING_LIST_ADD(&names, arena_copy(slice_cut(&variable, '=')));
    }
    return names;
}

static const char *time_now(void)
{
    char text[32];
    struct tm utc;

    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &utc));
    return arena_string(text);
}

/* For file calls, what Postern supplies is a part of the system. */
static struct mount_table mount_table_of(const struct spec *spec)
{
    struct mount_table table = {.working_folder = spec->working_folder};

    for (size_t i = 0; i < spec->mounts.count; i++) {
        if (!spec->supplied.folder || !path_is_within(spec->mounts.items[i].source, spec->supplied.folder))
            mounts_append(&table.mounts, spec->mounts.items[i]);
    }
    return table;
}

static void fill_state(struct sandbox *sandbox)
{
    const struct spec *spec = sandbox->spec;
    const struct settings *settings = &spec->settings;
    struct sandbox_state *state = &sandbox->state;

    state->name = spec->identity.sandbox;
    state->instance = spec->identity.instance.text;
    state->backend = sandbox->backend->name;
    state->status = SANDBOX_STARTING;
    state->control_path = arena_format("%s/sandboxes/%s.sock", state_folder(), state->instance);
    state->control_version = CONTROL_VERSION;
    state->image = spec->image;
    state->workspace = arena_printable(spec->workspace);
    state->audit_path = log_file_path(spec);
    state->mount_table = mount_table_of(spec);
    state->labels = string_list_last_values(settings->labels);
    state->quiet_rules = settings->quiet_rules;
    state->gateway_url = settings->gateway_url;
    state->token_path = settings->token_path ? path_real(settings->token_path) : NULL;
    state->variable_names = names_of(settings->environment);
    state->setting_marks = setting_marks_of(settings);
    state->file_marks = spec->file_marks;
    state->command_timeout = settings->command_timeout;
    state->has_tools = settings->has_tools;
    state->has_other_user = settings->user != NULL;
    state->has_background_command = spec->background_command.count > 0;
    state->token = settings->ports.count > 0 ? arena_string(random_id().text) : NULL;
    state->metrics_port = spec->has_metrics ? ntohs(spec->metrics.ipv4.sin_port) : 0;
    backend_note_policy(sandbox);
}

/* This user's own gateway may have its files in the project's folder. */
static bool guard_files(struct spec *spec, struct error *error)
{
    static const char *const secret_flags[] = {"--tls-key", "--proxy-token-file", "--webhook-file"};
    struct string_list flags = local_gateway_last_values();
    const char *base = string_list_value(flags, "--base-policy");
    struct string_list secret_files = {0};

    if (base)
        STRING_LIST_ADD(&spec->policy_files, base);
    if (spec->settings.token_path)
        STRING_LIST_ADD(&secret_files, spec->settings.token_path);
    for (size_t i = 0; i < COUNT_OF(secret_flags); i++) {
        const char *path = string_list_value(flags, secret_flags[i]);

        if (path)
            STRING_LIST_ADD(&secret_files, path);
    }
    return mounts_guard(&spec->mounts, spec->policy_files, spec->audit_path, secret_files, error);
}

bool launcher_prepare(struct launch *launch, struct spec *spec, struct error *error)
{
    struct sandbox *sandbox = &launch->sandbox;

    *launch = (struct launch){.supervisor = -1, .socket = -1};
    *sandbox = (struct sandbox){.spec = spec, .backend = backends_for_spec(spec), .init_socket = -1};
    spec_digest_add_part(spec, "backend", sandbox->backend->name);
    spec->inside = spec->policy.inside;
    if (!host_ports_check(spec, error) || !sandbox->backend->prepare(sandbox, error) ||
        (spec->audit_path && !make_audit_file(spec->audit_path, error)) ||
        !surroundings_plan(sandbox, error) || !guard_files(spec, error))
        return false;
    if (spec->audit_path && path_real(spec->audit_path))
        spec->audit_path = path_real(spec->audit_path);
    trust_folder_plan(sandbox);
    spec_digest_add_common_parts(spec);
    fill_state(sandbox);
    return true;
}

/* The supervisor keeps nothing of its caller's: neither a pipe that someone waits on, nor the name's lock. */
static void close_all_but(int *const *kept, int count)
{
    const int first = STDERR_FILENO + 1;

    for (int i = 0; i < count; i++)
        *kept[i] = fcntl(*kept[i], F_DUPFD_CLOEXEC, first + count);
    for (int i = 0; i < count; i++)
        *kept[i] = dup3(*kept[i], first + i, O_CLOEXEC);
    closefrom(first + count);
}

static bool fork_supervisor(struct launch *launch, struct log_file log, struct error *error)
{
    int their_socket;

    child_socket_pair(SOCK_SEQPACKET, &launch->socket, &their_socket);
    fflush(NULL);
    launch->supervisor = fork();
    if (launch->supervisor == 0) {
        int *const kept[] = {&their_socket, &launch->sandbox.alive_lock, &log.fd};

        setsid();
        close_all_but(kept, (int)COUNT_OF(kept));
        _exit(supervisor_run(&launch->sandbox, log, their_socket));
    }
    if (launch->supervisor < 0)
        error_add(error, "cannot start the supervisor: %s", strerror(errno));
    close(their_socket);
    return launch->supervisor > 0;
}

static bool await_start(struct launch *launch, struct error *error)
{
    uint64_t deadline = clock_ms(CLOCK_MONOTONIC) + START_TIMEOUT_MS;
    struct control_message report = control_receive(launch->socket, START_TIMEOUT_MS);

    if (report.type == CONTROL_DONE)
        launch->state = state_from_json(json_object_get(report.fields, "state"), launch->sandbox.state.name,
                                        "the supervisor's report", error);
    else if (report.type == CONTROL_FAILED)
        control_read_error(&report, error);
    else if (clock_ms(CLOCK_MONOTONIC) >= deadline)
        error_add(error, "the supervisor has not started the sandbox in %d s", START_TIMEOUT_MS / 1000);
    else
        error_add(error, "the supervisor ended while it started the sandbox");
    control_release(&report);
    return launch->state != NULL;
}

/* An engine publishes only a port that it is given, so one is chosen here. */
static bool choose_metrics_port(struct sandbox *sandbox, struct error *error)
{
    union socket_address *address = &sandbox->spec->metrics;

    if (!sandbox->spec->has_metrics || address->ipv4.sin_port)
        return true;
    int fd = tcp_listen_bind(address);

    if (fd < 0 || getsockname(fd, &address->any, &(socklen_t){sizeof *address}) != 0)
        error_add(error, "cannot serve the metrics on %s: %s", socket_address_format(address).text,
                  strerror(errno));
    else
        notice("the metrics are at http://%s/metrics", socket_address_format(address).text);
    close(fd);
    sandbox->state.metrics_port = ntohs(address->ipv4.sin_port);
    return sandbox->state.metrics_port != 0;
}

static void warn_of_logout(const struct spec *spec)
{
    const char *risk = logout_risk("", spec->launched_by);

    if (risk)
        notice("warning: this sandbox ends when you log out, because %s", risk);
}

/* The lock and the state come before anything else is made, so that `gc` can tell whose everything is. */
bool launcher_start(struct launch *launch, struct error *error)
{
    struct sandbox *sandbox = &launch->sandbox;
    struct log_file log;

    reserve_fill();
    if (!choose_metrics_port(sandbox, error) || !log_file_open(&log, sandbox->spec, error))
        return false;
    if (sandbox->spec->audit_path && !sandbox->spec->gateway && !log.has_no_name)
        local_gateway_link_log(sandbox->spec->audit_path);
    sandbox->state.created = time_now();
    sandbox->state.created_ms = clock_ms(CLOCK_REALTIME);
    sandbox->alive_lock = locks_take_instance(sandbox->state.instance, error);
    bool has_state = sandbox->alive_lock >= 0 && state_save(&sandbox->state, error);
    bool has_supervisor = has_state && surroundings_make(sandbox->spec, error) &&
                          trust_folder_make(sandbox, error) && fork_supervisor(launch, log, error);
    if (has_state && !has_supervisor) {
        git_mirror_finish(sandbox->state.instance);
        state_forget(&sandbox->state);
    }
    json_decref(sandbox->tls_setup);
    sandbox->tls_setup = NULL;
    close(sandbox->alive_lock);
    close(log.fd);

    if (!has_supervisor || !await_start(launch, error)) {
        launcher_finish(launch);
        return false;
    }
    if (sandbox->spec->is_detached) {
        sandbox->spec->has_private_workspace = false; /* it is now for `down` to tidy */
        warn_of_logout(sandbox->spec);
    } else {
        launch->tail = log_tail_open(launch->state->audit_path);
    }
    return true;
}

void launcher_notice_published(const struct sandbox_state *state)
{
    for (const struct published_url *port = state->published;
         port < state->published + state->published_count; port++) {
        notice("port %u is at %s, with the header " RELAY_TOKEN_HEADER ": %s", port->port, port->url,
               state->token);
        if (port->link)
            notice("in a browser, open %s", port->link);
    }
}

static enum control_type take_report(struct launch *launch, int timeout_ms)
{
    struct control_message report = control_receive(launch->socket, timeout_ms);
    enum control_type type = report.type;

    launch->has_stopped |= type == CONTROL_STOPPED;
    control_release(&report);
    return type;
}

/* If the idle timer ran out before `keep_alive` arrived, `idle` was sent before the answer, and is here now.
 */
bool launcher_keep_alive(struct launch *launch)
{
    json_decref(control_client_ask(launch->state, CONTROL_KEEP_ALIVE, CONTROL_ANSWER_TIMEOUT_MS));
    return take_report(launch, 0) != CONTROL_IDLE;
}

/* Returns whether the supervisor has ended by itself, or has said that nobody need wait for it. */
static bool await_orderly_stop(struct launch *launch)
{
    int status;

    shutdown(launch->socket, SHUT_WR);
    while (!launch->has_stopped) {
        if (poll(&(struct pollfd){launch->socket, POLLIN}, 1, STOP_TIMEOUT_MS) <= 0)
            return false;
        if (take_report(launch, 0) == CONTROL_NONE)
            return waitpid(launch->supervisor, &status, 0) <= 0 || !WIFSIGNALED(status);
    }
    return true;
}

void launcher_finish(struct launch *launch)
{
    struct sandbox_state state = launch->sandbox.state;
    struct error error = {0};

    state.supervisor = launch->supervisor;
    if (launch->supervisor > 0 && !await_orderly_stop(launch)) {
        if (!removal_remove_quietly(&state, &error))
            notice("%s. `postern gc` removes what is left", error_cause(&error).text);
        waitpid(launch->supervisor, NULL, WNOHANG);
    }
    end_report_from_log(&launch->tail, state.instance);
    error_clear(&error);
    close(launch->socket);
    launch->socket = -1;
    launch->supervisor = -1;
}
