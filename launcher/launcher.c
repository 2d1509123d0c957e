#include "launcher/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/notice.h"
#include "channel/channel.h"
#include "launcher/backends.h"
#include "sandbox/control/control_client.h"
#include "sandbox/log/log_writer.h"
#include "sandbox/spec_digest.h"
#include "sandbox/supervisor/supervisor.h"
#include "system/locks.h"
#include "system/path.h"
#include "system/state_folder.h"

#define POLL_US 50000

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

static void fill_state(struct sandbox *sandbox)
{
    const struct spec *spec = sandbox->spec;
    const struct settings *settings = &spec->settings;
    struct sandbox_state *state = &sandbox->state;

    state->name = spec->identity.sandbox;
    state->instance = spec->identity.instance.text;
    state->backend = sandbox->backend->name;
    state->status = SANDBOX_STARTING;
    state->control_path = arena_format("%s/%s.sock", state_folder_for_sockets(), state->instance);
    state->control_version = CONTROL_VERSION;
    state->image = spec->image;
    state->workspace = arena_printable(spec->workspace);
    state->audit_path = spec->audit_path;
    if (!state->audit_path)
        state->audit_path = arena_format("%s/%s-%s.jsonl", log_store_folder(), state->name, state->instance);
    state->mount_table = (struct mount_table){spec->mounts, spec->working_folder};
    state->variable_names = names_of(settings->environment);
    state->command_timeout = settings->command_timeout;
    state->has_tools = settings->has_tools;
    state->has_other_user = settings->user != NULL;
    state->has_background_command = spec->background_command.count > 0;
    state->token = settings->ports.count > 0 ? arena_string(random_id().text) : NULL;
    backend_note_policy(sandbox);
}

bool launcher_prepare(struct launch *launch, struct spec *spec, struct error *error)
{
    struct sandbox *sandbox = &launch->sandbox;

    *launch = (struct launch){.supervisor = -1, .socket = -1};
    *sandbox =
        (struct sandbox){.spec = spec, .backend = backends_for_spec(spec), .lifeline = -1, .init_socket = -1};
    spec_digest_add_part(spec, "backend", sandbox->backend->name);
    if (!sandbox->backend->prepare(sandbox, error) ||
        (spec->audit_path && !make_audit_file(spec->audit_path, error)) ||
        !mounts_guard(&spec->mounts, spec->policy_path, spec->audit_path, spec->settings.token_path, error))
        return false;
    if (spec->audit_path && path_real(spec->audit_path))
        spec->audit_path = path_real(spec->audit_path);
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

static bool fork_supervisor(struct launch *launch, int log_fd, struct error *error)
{
    int their_socket;

    child_socket_pair(SOCK_SEQPACKET, &launch->socket, &their_socket);
    fflush(NULL);
    launch->supervisor = fork();
    if (launch->supervisor == 0) {
        int *const kept[] = {&their_socket, &launch->sandbox.alive_lock, &log_fd};

        setsid();
        close_all_but(kept, (int)COUNT_OF(kept));
        _exit(supervisor_run(&launch->sandbox, log_fd, their_socket));
    }
    if (launch->supervisor < 0)
        error_add(error, "cannot start the supervisor: %s", strerror(errno));
    close(their_socket);
    return launch->supervisor > 0;
}

static bool await_start(struct launch *launch, struct error *error)
{
    struct control_message report = control_receive(launch->socket, -1);

    if (report.type == CONTROL_DONE)
        launch->state = state_find(launch->sandbox.state.name, error);
    else
        control_read_error(&report, error);
    control_release(&report);
    return launch->state != NULL;
}

/* The lock and the state come before anything else is made, so that `gc` can tell whose everything is. */
bool launcher_start(struct launch *launch, struct error *error)
{
    struct sandbox *sandbox = &launch->sandbox;
    int log_fd = log_writer_open(sandbox->state.audit_path, error);

    if (log_fd < 0)
        return false;
    sandbox->state.created = time_now();
    sandbox->alive_lock = locks_take_instance(sandbox->state.instance, error);
    bool has_supervisor = sandbox->alive_lock >= 0 && state_save(&sandbox->state, error) &&
                          fork_supervisor(launch, log_fd, error);
    close(sandbox->alive_lock);
    close(log_fd);

    if (!has_supervisor || !await_start(launch, error)) {
        launcher_finish(launch);
        return false;
    }
    if (sandbox->spec->is_detached)
        sandbox->spec->has_private_workspace = false; /* it is now for `down` to tidy */
    return true;
}

void launcher_notice_published(const struct sandbox_state *state)
{
    for (size_t i = 0; i < state->published_count; i++)
        notice("port %u is at %s, with the header " RELAY_TOKEN_HEADER ": %s", state->published[i].port,
               state->published[i].url, state->token);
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
    control_client_ask(launch->state, CONTROL_KEEP_ALIVE);
    return take_report(launch, 0) != CONTROL_IDLE;
}

void launcher_finish(struct launch *launch)
{
    int status;

    if (launch->socket < 0)
        return;
    shutdown(launch->socket, SHUT_WR);
    while (!launch->has_stopped && take_report(launch, -1) != CONTROL_NONE)
        continue;
    close(launch->socket);
    launch->socket = -1;
    if (launch->has_stopped || launch->supervisor < 0)
        return;
    if (waitpid(launch->supervisor, &status, 0) > 0 && WIFSIGNALED(status))
        notice("the supervisor was ended by signal %d: `postern gc` removes what it left", WTERMSIG(status));
}

bool launcher_remove(const struct sandbox_state *state, struct error *error)
{
    const struct backend *backend = backends_for_state(state, error);
    struct sandbox_state *left;

    if (!backend)
        return false;
    /* A supervisor that does not listen is starting or stopping, or its last `docker` command is ending. */
    while (locks_is_alive(state->instance) && !control_client_tell(state, CONTROL_DOWN))
        usleep(POLL_US);
    locks_await_end(state->instance);

    if (!state_load(state->name, &left, error) || (left && !backend->remove_remains(left, error)))
        return false;
    if (left)
        state_forget(left);
    return true;
}
