#include "sandbox/local/backend.h"

#include "init/protocol.h"
#include "program/message.h"
#include "sandbox/environment.h"
#include "sandbox/local/bubblewrap.h"
#include "sandbox/local/execute.h"
#include "sandbox/local/limits.h"
#include "sandbox/local/strings_file.h"
#include "sandbox/local/tools.h"
#include "sandbox/local/view.h"
#include "sandbox/proof.h"
#include "system/packet.h"
#include "system/programs.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define CANARY_TRIES 20

/* On the host's loopback, which a sandbox without its own network would share. */
struct canary {
    int tcp;
    int udp;
    uint16_t port;
};

static const char *search_path = SYSTEM_PATH;
static struct proof init;

static bool prepare(struct spec *spec)
{
    if (spec->policy.mode == POLICY_OPEN || spec->user) {
        message("%s is for Docker only: add --image IMAGE, or leave it out",
                spec->user ? "--user" : "mode: open");
        return false;
    }
    const char *programs = bubblewrap_find() ? programs_digest() : NULL;
    if (!programs)
        return false;
    spec_add_part(spec, "sidecar", programs);
    if (spec->kept_home)
        mounts_append(&spec->mounts, (struct mount){spec->kept_home, view_home(), MOUNT_WRITABLE});
    if (spec->has_tools)
        search_path = tools_mount(&spec->mounts);
    return true;
}

static bool open_canary(struct canary *canary)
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
    message("the probe cannot run, as there is no port for its canary on loopback: %s", strerror(errno));
    return false;
}

/* Takes over `sockets`. */
static bool start_init(struct sandbox *sandbox, uint16_t canary_port, int sockets)
{
    const struct spec *spec = sandbox->spec;
    struct limits limits = limits_apply(sandbox);
    int fds[INIT_SOCKETS_FD + 1 + MOUNTS_MAX] = {
        [STDERR_FILENO] = CHILD_CAPTURED, [INIT_SOCKETS_FD] = sockets};
    size_t fd_count = INIT_SOCKETS_FD + 1;
    struct string_list argv = bubblewrap_command();
    bool has_view = view_build(spec, &argv, fds, &fd_count);

    STRING_LIST_ADD(&argv, "--unshare-net", "--ro-bind", programs_find("postern-init"), INIT_PATH,
                    "--symlink", INIT_PATH, INIT_ALIAS, "--remount-ro", "/", INIT_PATH, "local",
                    spec->identity.instance.text, arena_format("%u", canary_port));
    child_socket_pair(SOCK_SEQPACKET, &init.input, &fds[STDIN_FILENO]);
    child_socket_pair(SOCK_STREAM, &init.report, &fds[STDOUT_FILENO]);
    string_list_add_all(&limits.terms, environment_for_permits(&spec->settings).items);
    if (has_view)
        init.child = child_start(
            &(struct child_plan){argv, limits.terms.items, fds, fd_count, .cgroups = limits.cgroups.items});
    for (size_t i = 0; i < fd_count; i++)
        close(fds[i]);
    if (has_view && proof_await(&init, "pause", spec->shows_checks))
        return true;
    if (init.errors && bubblewrap_cure(init.errors))
        message("%s", bubblewrap_cure(init.errors));
    return false;
}

/* It has the host's network, the resolver's files, and nothing else. */
static struct string_list sidecar_command(void)
{
    static const char *const files[] = {"/etc/resolv.conf", "/etc/hosts"};
    const char *sidecar = programs_find("postern-proxy");
    struct string_list libraries = programs_libraries(sidecar);
    struct string_list argv = bubblewrap_command();

    for (size_t i = 0; i < COUNT_OF(files); i++)
        STRING_LIST_ADD(&argv, "--ro-bind-try", files[i], files[i]);
    for (size_t i = 0; i < libraries.count; i++)
        STRING_LIST_ADD(&argv, "--ro-bind", libraries.items[i], libraries.items[i]);
    if (POSTERN_IS_SANITIZED)
        STRING_LIST_ADD(&argv, "--proc", "/proc"); /* the sanitizers' runtime reads it */
    STRING_LIST_ADD(&argv, "--dev-bind", "/dev/urandom", "/dev/urandom", "--ro-bind", sidecar,
                    "/postern-proxy", "--remount-ro", "/", "--chdir", "/", "/postern-proxy", "--channel");
    return argv;
}

static bool start_sidecar(struct sandbox *sandbox, int sockets)
{
    const struct spec *spec = sandbox->spec;
    struct sidecar_link *link = &sandbox->sidecar;
    json_t *setup = sidecar_link_setup(spec, json_text(sandbox->record, "token"));
    int fds[] = {
        [STDERR_FILENO] = CHILD_CAPTURED, [CHANNEL_LISTENER_FD] = -1, [CHANNEL_SOCKETS_FD] = sockets};

    packet_receive(init.input, &(char){0}, 1, &fds[CHANNEL_LISTENER_FD], 1);
    child_socket_pair(SOCK_STREAM, &link->fd, &fds[STDIN_FILENO]);
    fds[STDOUT_FILENO] = fds[STDIN_FILENO];
    link->child =
        child_start(&(struct child_plan){sidecar_command(), NULL, fds, COUNT_OF(fds) - !spec->port_count});
    close(fds[STDIN_FILENO]);
    close(fds[CHANNEL_LISTENER_FD]);

    for (size_t i = 0; i < spec->port_count; i++)
        sidecar_link_add_port(setup, spec_outside_address(spec, spec->ports[i].outside).text,
                              spec->ports[i].inside);
    if (spec->has_metrics)
        json_object_set_new(setup, "metrics", json_string(socket_address_format(&spec->metrics).text));
    if (!sidecar_link_begin(link, setup))
        return false;
    for (size_t i = 0; i < spec->port_count; i++)
        backend_note_published(sandbox, i, json_string_value(json_array_get(link->listens, i)));
    return true;
}

/* The variables never pass through bwrap, which LD_PRELOAD could turn against the host. */
static bool send_setup(const struct spec *spec)
{
    struct string_list variables = environment_for_proxy("127.0.0.1");

    STRING_LIST_ADD(&variables, arena_format("PATH=%s", search_path), arena_format("HOME=%s", view_home()));
    string_list_add_all(&variables, spec->variables.items);
    int strings = strings_file_make(variables, spec->background_command);
    bool is_sent = packet_send(init.input, &(char){INIT_REQUEST_SETUP}, 1, &strings, 1);

    if (!is_sent)
        message("cannot give the sandbox its variables: %s", strerror(errno));
    close(strings);
    return is_sent;
}

static bool start(struct sandbox *sandbox)
{
    struct canary canary;
    int sockets[2];

    if (!open_canary(&canary))
        return false;
    child_socket_pair(SOCK_SEQPACKET, &sockets[0], &sockets[1]);
    bool is_proved = start_init(sandbox, canary.port, sockets[0]) && start_sidecar(sandbox, sockets[1]);
    if (is_proved) {
        proof_resume(&init);
        is_proved = proof_await(&init, "end", sandbox->spec->shows_checks);
    }
    close(sockets[1]);
    close(canary.tcp);
    close(canary.udp);
    sandbox->init_socket = sandbox->lifeline = init.input;
    return is_proved && send_setup(sandbox->spec);
}

static bool stop(struct sandbox *sandbox)
{
    proof_finish(&init);
    backend_end_sidecar(sandbox);
    return false;
}

static bool clear(struct sandbox *sandbox)
{
    return limits_remove(sandbox->record);
}

static bool freeze(struct sandbox *sandbox, bool is_frozen)
{
    return packet_send(sandbox->init_socket, &(char){is_frozen ? INIT_REQUEST_FREEZE : INIT_REQUEST_THAW}, 1,
                       NULL, 0);
}

const struct backend local_backend = {
    .name = "local",
    .prepare = prepare,
    .start = start,
    .stop = stop,
    .clear = clear,
    .freeze = freeze,
    .execute = execute_locally,
    .remove_remains = limits_remove,
};
