#include "sandbox/local/backend.h"

#include "init/protocol.h"
#include "sandbox/environment.h"
#include "sandbox/host_ports.h"
#include "sandbox/local/bubblewrap.h"
#include "sandbox/local/cgroups/freezer.h"
#include "sandbox/local/cgroups/hierarchy.h"
#include "sandbox/local/execute.h"
#include "sandbox/local/limits.h"
#include "sandbox/local/mount_namespace.h"
#include "sandbox/local/network_files.h"
#include "sandbox/local/strings_file.h"
#include "sandbox/local/tools.h"
#include "sandbox/local/view.h"
#include "sandbox/proof.h"
#include "sandbox/spec_digest.h"
#include "system/host_link.h"
#include "system/packet.h"
#include "system/path.h"
#include "system/programs.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#define CANARY_TRIES 20

/* On the host's loopback, which a sandbox without its own network would share. */
struct canary {
    int tcp;
    int udp;
    uint16_t port;
};

struct local_sandbox {
    const char *bubblewrap;
    const char *search_path;
    struct proof init;
    struct proof network_helper;
    int mount_namespace;
    struct view view;
    struct string_list limit_variables;
    struct string_list own_processes; /* bubblewrap and init, if they have a cgroup that can be frozen */
    bool is_frozen;
};

static bool prepare(struct sandbox *sandbox, struct error *error)
{
    struct spec *spec = sandbox->spec;
    struct local_sandbox *local = sandbox->backend_data = arena_alloc(sizeof *local);

    if (spec->policy.mode == POLICY_OPEN || spec->settings.user || spec->settings.runtime)
        return error_add(error, "%s is for Docker only: add --image IMAGE, or leave it out",
                         spec->settings.user      ? "--user"
                         : spec->settings.runtime ? "--runtime"
                                                  : "mode: open");
    local->bubblewrap = bubblewrap_find(error);
    const char *programs = local->bubblewrap ? programs_digest(NULL, error) : NULL;

    if (!programs)
        return false;
    spec_digest_add_part(spec, "sidecar", programs);

    local->search_path = spec->settings.has_tools ? tools_mount(&spec->mounts) : SYSTEM_PATH;
    return true;
}

static bool can_mount(const struct sandbox *sandbox, const char *path)
{
    (void)sandbox;
    (void)path;
    return true;
}

static bool open_canary(struct canary *canary, struct error *error)
{
    for (int i = 0; i < CANARY_TRIES; i++) {
        struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
        struct sockaddr *raw = (struct sockaddr *)&address;

        canary->tcp = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        canary->udp = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (bind(canary->tcp, raw, sizeof address) == 0 && listen(canary->tcp, 1) == 0 &&
            getsockname(canary->tcp, raw, &(socklen_t){sizeof address}) == 0 &&
            bind(canary->udp, raw, sizeof address) == 0) {
            canary->port = ntohs(address.sin_port);
            return true;
        }
        close(canary->tcp);
        close(canary->udp);
    }
    return error_add(error, "the probe cannot run, as there is no port for its canary on loopback: %s",
                     strerror(errno));
}

static bool start_init(struct sandbox *sandbox, uint16_t canary_port, int sockets, struct error *error)
{
    const struct spec *spec = sandbox->spec;
    struct local_sandbox *local = sandbox->backend_data;
    struct proof *init = &local->init;

    int fds[INIT_SOCKETS_FD + 1 + NETWORK_FILES_MAX + MOUNTS_MAX] = {
        [STDERR_FILENO] = CHILD_CAPTURED, [INIT_SOCKETS_FD] = sockets};
    size_t fd_count = INIT_SOCKETS_FD + 1;
    struct string_list argv = bubblewrap_command(local->bubblewrap);
    bool has_view = view_build(spec, &local->view, &argv, fds, &fd_count, error);

    network_files_add(spec, &argv, fds, &fd_count);

    STRING_LIST_ADD(&argv, "--unshare-net", "--ro-bind", programs_path("postern-init"), INIT_PATH,
                    "--symlink", INIT_PATH, INIT_ALIAS, "--remount-ro", "/", INIT_PATH, "local",
                    spec->identity.instance.text, arena_format("%u", canary_port),
                    network_files_address(spec, 0));
    child_socket_pair(SOCK_SEQPACKET, &init->input, &fds[STDIN_FILENO]);
    child_socket_pair(SOCK_STREAM, &init->report, &fds[STDOUT_FILENO]);
    if (has_view)
        init->child = child_start(&(struct child_plan){argv, environment_for_init(spec).items, fds, fd_count,
                                                       .ends_its_group = true,
                                                       .starts_stopped = limits_want_cgroups(spec)});
    if (init->child.pid > 0) {
        local->limit_variables = limits_apply(sandbox, init->child.pid);
        kill(init->child.pid, SIGCONT);
    }
    for (size_t i = 0; i < fd_count; i++) {
        if (i != INIT_SOCKETS_FD)
            close(fds[i]);
    }
    if (has_view && proof_await(init, "pause", spec->on_check, error))
        return true;
    if (init->errors && bubblewrap_cure(init->errors))
        error_add(error, "%s", bubblewrap_cure(init->errors));
    return false;
}

static const char *freezer_of(const struct sandbox *sandbox)
{
    return string_list_value(sandbox->state.cgroups, LIMITS_FREEZER);
}

/* It has the host's network, the resolver's files, and nothing else. */
static struct string_list sidecar_command(const struct local_sandbox *local, const struct spec *spec)
{
    static const char *const files[] = {"/etc/resolv.conf", "/etc/hosts"};
    const char *sidecar = programs_path("postern-proxy");
    struct string_list libraries = programs_libraries(sidecar);
    struct string_list argv = bubblewrap_command(local->bubblewrap);

    STRING_LIST_ADD(&argv, "--die-with-parent");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        STRING_LIST_ADD(&argv, "--ro-bind-try", files[i], files[i]);
    for (size_t i = 0; i < libraries.count; i++)
        STRING_LIST_ADD(&argv, "--ro-bind", libraries.items[i], libraries.items[i]);
    if (spec->inside.host_ports.count > 0)
        STRING_LIST_ADD(&argv, "--ro-bind", state_host_link_path(spec->identity.instance.text),
                        HOST_LINK_PATH);
    if (POSTERN_IS_SANITIZED)
        STRING_LIST_ADD(&argv, "--proc", "/proc"); /* the sanitizers' runtime reads it */
    STRING_LIST_ADD(&argv, "--dev-bind", "/dev/urandom", "/dev/urandom", "--ro-bind", sidecar,
                    "/postern-proxy", "--remount-ro", "/", "--chdir", "/", "/postern-proxy", "--channel");
    return argv;
}

/* `listener` shows it the way into the sandbox's network. */
static void start_network_helper(struct proof *helper, int link, int listener)
{
    int fds[] = {CHILD_NOTHING, [STDERR_FILENO] = CHILD_CAPTURED, [INIT_SOCKETS_FD] = link,
                 [INIT_NETWORK_FD] = listener};
    struct string_list argv = {0};

    STRING_LIST_ADD(&argv, programs_path("postern-init"), "network");
    child_socket_pair(SOCK_STREAM, &helper->input, &fds[STDOUT_FILENO]);
    helper->report = helper->input;
    helper->child = child_start(&(struct child_plan){argv, NULL, fds, COUNT_OF(fds), .dies_with_us = true});
    close(fds[STDOUT_FILENO]);
}

/* `sockets` are the inside link's ends: init's, and the sidecar's. */
static bool start_sidecar(struct sandbox *sandbox, const int sockets[2], struct error *error)
{
    const struct spec *spec = sandbox->spec;
    struct sidecar_link *link = &sandbox->sidecar;
    struct local_sandbox *local = sandbox->backend_data;
    json_t *setup = backend_sidecar_setup(sandbox);
    size_t fd_count = (spec->settings.ports.count > 0 || spec_has_inside_link(spec) ? CHANNEL_SOCKETS_FD
                                                                                    : CHANNEL_LISTENER_FD) +
                      1;
    int fds[] = {
        [STDERR_FILENO] = CHILD_CAPTURED, [CHANNEL_LISTENER_FD] = -1, [CHANNEL_SOCKETS_FD] = sockets[1]};

    int from_init[2];

    packet_receive(local->init.input, &(char){0}, 1, from_init, COUNT_OF(from_init));
    fds[CHANNEL_LISTENER_FD] = from_init[0];
    local->mount_namespace = from_init[1];
    child_socket_pair(SOCK_STREAM, &link->fd, &fds[STDIN_FILENO]);
    fds[STDOUT_FILENO] = fds[STDIN_FILENO];
    link->child = child_start(
        &(struct child_plan){sidecar_command(local, spec), NULL, fds, fd_count, .ends_its_group = true});
    close(fds[STDIN_FILENO]);
    if (spec_has_inside_link(spec))
        start_network_helper(&local->network_helper, sockets[0], fds[CHANNEL_LISTENER_FD]);
    close(fds[CHANNEL_LISTENER_FD]);

    for (size_t i = 0; i < spec->settings.ports.count; i++)
        backend_add_port(setup, spec_outside_address(spec, spec->settings.ports.items[i].outside).text,
                         spec->settings.ports.items[i].inside);
    if (spec->has_metrics)
        json_object_set_new(setup, "metrics", json_string(socket_address_format(&spec->metrics).text));
    if (!sidecar_link_begin(link, setup, error))
        return false;
    for (size_t i = 0; i < spec->settings.ports.count; i++)
        backend_note_published(sandbox,
                               host_ports_port_of(json_string_value(json_array_get(link->listens, i))));
    return true;
}

/* The variables never pass through bwrap, which LD_PRELOAD could turn against the host. */
static bool send_setup(const struct local_sandbox *local, const struct spec *spec, struct error *error)
{
    struct string_list variables = environment_for_proxy(spec, "127.0.0.1");

    STRING_LIST_ADD(&variables, arena_format("PATH=%s", local->search_path),
                    arena_format("HOME=%s", spec->home));
    string_list_add_all(&variables, environment_of_spec(spec).items);
    string_list_add_all(&variables, local->limit_variables.items);
    int strings = strings_file_make(variables, spec->background_command);
    bool is_sent = packet_send(local->init.input, &(char){INIT_REQUEST_SETUP}, 1, &strings, 1);

    if (!is_sent)
        error_add(error, "cannot give the sandbox its variables: %s", strerror(errno));
    close(strings);
    return is_sent;
}

/* A helper that has failed knows why the sidecar did not start. Any other still waits for the sidecar's plan.
 */
static bool await_network_helper(struct sandbox *sandbox, bool has_sidecar, int link, struct error *error)
{
    struct proof *helper = &((struct local_sandbox *)sandbox->backend_data)->network_helper;

    if (helper->child.pid == 0)
        return true;
    if (!has_sidecar && poll(&(struct pollfd){link, POLLRDHUP}, 1, 0) == 0)
        return kill(helper->child.pid, SIGKILL) == 0;
    return proof_await(helper, "end", sandbox->spec->on_check, error);
}

static bool start(struct sandbox *sandbox, struct error *error)
{
    struct local_sandbox *local = sandbox->backend_data;
    struct proof *init = &local->init;
    struct canary canary = {0};
    int sockets[2];

    if (!open_canary(&canary, error))
        return false;
    child_socket_pair(SOCK_SEQPACKET, &sockets[0], &sockets[1]);
    bool is_proved =
        start_init(sandbox, canary.port, sockets[0], error) && start_sidecar(sandbox, sockets, error);

    is_proved &= await_network_helper(sandbox, is_proved, sockets[1], error);
    is_proved = is_proved && mount_namespace_resize(local->mount_namespace, local->view.sized,
                                                    local->view.sized_count, error);
    if (is_proved && freezer_of(sandbox))
        local->own_processes = hierarchy_processes(arena_format("%s/" FREEZER_CHILD, freezer_of(sandbox)));
    if (is_proved) {
        proof_resume_with(init, sandbox->spec->inside.is_transparent && !local->network_helper.has_note
                                    ? INIT_RESUME_TRANSPARENT
                                    : '\n');
        is_proved = proof_await(init, "end", sandbox->spec->on_check, error);
    }
    close(sockets[0]);
    close(sockets[1]);
    close(canary.tcp);
    close(canary.udp);
    sandbox->init_socket = init->input;
    return is_proved && send_setup(local, sandbox->spec, error);
}

static bool stop(struct sandbox *sandbox)
{
    struct local_sandbox *local = sandbox->backend_data;

    if (local->mount_namespace > 0)
        close(local->mount_namespace);
    if (local->is_frozen && local->own_processes.count > 0)
        freezer_kill(freezer_of(sandbox));
    proof_finish(&local->init);
    backend_end_sidecar(sandbox);
    proof_finish(&local->network_helper);
    return false;
}

static bool clear(struct sandbox *sandbox, struct error *error)
{
    return limits_remove(&sandbox->state, error);
}

static bool freeze(struct sandbox *sandbox, bool is_frozen, struct error *error)
{
    struct local_sandbox *local = sandbox->backend_data;

    local->is_frozen = is_frozen;
    if (local->own_processes.count == 0)
        return backend_freeze_by_signals(sandbox, is_frozen, error);
    return freezer_set(freezer_of(sandbox), local->own_processes, is_frozen, error);
}

static bool hide_again(struct sandbox *sandbox, const struct mount *mount)
{
    const struct local_sandbox *local = sandbox->backend_data;

    return mount_namespace_cover(local->mount_namespace,
                                 path_moved(mount->stand_in, sandbox->spec->supplied.folder, SUPPLIED_FOLDER),
                                 mount->target);
}

const struct backend local_backend = {
    .name = "local",
    .prepare = prepare,
    .can_mount = can_mount,
    .start = start,
    .stop = stop,
    .clear = clear,
    .freeze = freeze,
    .hide_again = hide_again,
    .execute = execute_locally,
    .remove_remains = limits_remove,
};
