#include "launcher/launcher.h"

#include "init/protocol.h"
#include "program/message.h"
#include "sandbox/control.h"
#include "sandbox/files/mount_table.h"
#include "sandbox/state.h"
#include "sandbox/supervisor/supervisor.h"
#include "system/path.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_US 50000

bool launcher_prepare(struct spec *spec, const struct backend *backend)
{
    struct stat status;

    spec_add_part(spec, "backend", backend->name);
    if (!backend->prepare(spec))
        return false;
    /*
     * Only a file that exists can be hidden. A link to nothing is not followed: a sandbox may have left it.
     */
    if (spec->audit_path && mknod(spec->audit_path, S_IFREG | 0600, 0) != 0 &&
        (errno != EEXIST || stat(spec->audit_path, &status) != 0)) {
        message("cannot open the audit log \"%s\": %s", spec->audit_path, strerror(errno));
        return false;
    }
    if (!mounts_guard(&spec->mounts, spec->policy_path, spec->audit_path, spec->token_path))
        return false;
    if (spec->audit_path && path_real(spec->audit_path))
        spec->audit_path = path_real(spec->audit_path);
    spec_add_common_parts(spec);
    return true;
}

static json_t *new_record(const struct spec *spec, const struct backend *backend)
{
    const char *name = spec->identity.sandbox;
    const char *instance = spec->identity.instance.text;
    char created[32];
    struct tm utc;

    strftime(created, sizeof created, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &utc));
    /* clang-format off */
    json_t *record = json_pack("{si ss ss ss ss ss ss sb ss* ss* ss ss sO s[] ss* so si ss}",
        "v", STATE_FORMAT_VERSION,
        "name", name,
        "instance", instance,
        "backend", backend->name,
        "status", "starting",
        "created", created,
        "mode", policy_mode_words[spec->policy.mode],
        "learning", policy_learns(&spec->policy),
        "image", spec->image,
        "workspace", spec->workspace ? arena_printable(spec->workspace) : NULL,
        "audit", spec->audit_path ? spec->audit_path : arena_format("%s/%s-%s.jsonl", log_store_folder(), name, instance),
        "digest", spec_digest(spec),
        "parts", spec->parts,
        "published",
        "token", spec->port_count > 0 ? arena_format("%s", random_id().text) : NULL,
        "view", mount_table_write(&spec->mounts, spec->working_folder),
        "timeout", (int)spec->settings.command_timeout,
        "control", arena_format("%s/%s.sock", state_socket_folder(), instance));
    /* clang-format on */

    if (!record)
        message("the paths of the state folder and the audit log must be UTF-8");
    else if (backend->describe)
        backend->describe(record);
    return record;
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

static _Noreturn void become_supervisor(struct sandbox *sandbox, const struct backend *backend, int tether)
{
    int *const kept[] = {&tether, &sandbox->alive_lock, &sandbox->sidecar.log.fd};

    setsid();
    close_all_but(kept, (int)COUNT_OF(kept));
    _exit(supervisor_run(sandbox, backend, tether));
}

/* The lock and the record come before anything else is made, so that `gc` can tell whose everything is. */
bool launcher_start(struct spec *spec, const struct backend *backend, struct launch *launch)
{
    struct sandbox sandbox = {
        .spec = spec, .record = new_record(spec, backend), .lifeline = -1, .init_socket = -1};
    int audit_fd = sandbox.record ? log_writer_open(json_text(sandbox.record, "audit")) : -1;
    int their_tether;

    *launch = (struct launch){.supervisor = -1};
    child_socket_pair(SOCK_STREAM, &launch->tether, &their_tether);
    sandbox.sidecar =
        sidecar_link_of((struct log_writer){audit_fd, json_text(sandbox.record, "audit"), spec});
    sandbox.alive_lock = audit_fd >= 0 ? state_lock_instance(spec->identity.instance.text) : -1;
    if (sandbox.alive_lock >= 0 && state_save(sandbox.record)) {
        fflush(NULL);
        launch->supervisor = fork();
        if (launch->supervisor == 0)
            become_supervisor(&sandbox, backend, their_tether);
        if (launch->supervisor < 0)
            message("cannot start the supervisor: %s", strerror(errno));
    }
    close(their_tether);
    close(sandbox.alive_lock);
    close(audit_fd);
    json_decref(sandbox.record);

    if (read(launch->tether, &(char){0}, 1) == 1 && state_load(spec->identity.sandbox, &launch->record) &&
        launch->record) {
        spec->has_private_workspace &= !spec->is_detached; /* it is now for `down` to tidy */
        return true;
    }
    launcher_finish(launch);
    return false;
}

static bool has_idled(const struct launch *launch)
{
    char news = 0;

    recv(launch->tether, &news, 1, MSG_PEEK | MSG_DONTWAIT);
    return news == TETHER_IDLE && read(launch->tether, &news, 1) == 1;
}

/* TETHER_IDLE is sent as the time runs out: so either it is here by the answer, or the wait has begun anew.
 */
bool launcher_keep_awake(const struct launch *launch)
{
    control_ask(launch->record, CONTROL_STAY, -1);
    return !has_idled(launch);
}

void launcher_finish(struct launch *launch)
{
    int status;

    shutdown(launch->tether, SHUT_WR);
    has_idled(launch);
    bool must_wait = read(launch->tether, &(char){0}, 1) != 1;
    close(launch->tether);
    if (must_wait && launch->supervisor > 0 && waitpid(launch->supervisor, &status, 0) > 0 &&
        WIFSIGNALED(status))
        message("the supervisor was ended by signal %d: `postern gc` removes what it left", WTERMSIG(status));
}

bool launcher_load_settled(const char *name, json_t **record)
{
    while (state_load(name, record)) {
        if (!*record || strcmp(state_status(*record), "starting") != 0)
            return true;
        json_decref(*record);
        usleep(POLL_US);
    }
    return false;
}

bool launcher_remove(const json_t *record, const struct backend *backend)
{
    const char *instance = json_text(record, "instance");
    json_t *left;

    /* A supervisor that does not answer is starting or stopping, or its last `docker` command is ending. */
    while (state_is_alive(instance) && control_ask(record, CONTROL_DOWN, -1) != CONTROL_DONE)
        usleep(POLL_US);
    state_await_end(instance);
    if (!state_load(json_text(record, "name"), &left))
        return false;
    bool is_gone = !left || !backend->remove_remains || backend->remove_remains(left);
    if (left && is_gone)
        state_forget(left);
    json_decref(left);
    return is_gone;
}
