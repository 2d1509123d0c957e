#include "sandbox/supervisor/host_link.h"

#include "net/unix_socket.h"
#include "sandbox/host_ports.h"
#include "system/host_link.h"
#include "system/packet.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A container's user is not ours. The folder around the socket is private. */
bool host_link_listen(struct supervisor *supervisor, struct error *error)
{
    const char *path = state_host_link_path(supervisor->sandbox->state.instance);

    if (supervisor->sandbox->spec->inside.host_ports.count == 0)
        return true;
    supervisor->host_link_fd = unix_socket_listen(path, SOCK_SEQPACKET | SOCK_NONBLOCK);
    return (supervisor->host_link_fd >= 0 && chmod(path, 0666) == 0) ||
           error_add(error, "cannot listen at %s: %s", path, strerror(errno));
}

/* The sidecar is not trusted, and a port can have become Postern's own since the start. */
static enum host_link_outcome connect_to_host(const struct supervisor *supervisor, uint32_t port, int *fd)
{
    const struct spec *spec = supervisor->sandbox->spec;
    struct arena_mark mark = arena_mark();
    bool is_allowed = port <= UINT16_MAX && !supervisor->freeze && spec->policy.mode == POLICY_ALLOWLIST &&
                      inside_reaches_host_port(&spec->policy.inside.host_ports, (uint16_t)port) &&
                      !host_ports_find_owner(spec, (uint16_t)port);

    arena_release(mark);
    *fd = is_allowed ? host_ports_connect((uint16_t)port) : -1;
    if (*fd >= 0)
        return HOST_LINK_CONNECTING;
    if (!is_allowed)
        return HOST_LINK_FORBIDDEN;
    return errno == ECONNREFUSED ? HOST_LINK_NOT_LISTENING : HOST_LINK_FAILED;
}

static void on_question(uv_poll_t *poll, int status, int events)
{
    struct supervisor *supervisor = poll->loop->data;
    struct host_link_message message;
    ssize_t size = recv(supervisor->host_link_fd, &message, sizeof message, 0);
    int fd;

    (void)events;
    if (size != sizeof message) {
        if (size >= 0 || errno != EAGAIN || status != 0)
            uv_poll_stop(poll);
        return;
    }
    message.outcome = connect_to_host(supervisor, message.port, &fd);
    if (!packet_send(supervisor->host_link_fd, &message, sizeof message, &fd, fd >= 0)) {
        message.outcome = HOST_LINK_FAILED; /* too many descriptors are in flight */
        packet_send(supervisor->host_link_fd, &message, sizeof message, NULL, 0);
    }
    close(fd);
}

void host_link_serve(struct supervisor *supervisor)
{
    int listener = supervisor->host_link_fd;

    if (supervisor->sandbox->spec->inside.host_ports.count == 0)
        return;
    supervisor->host_link_fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    close(listener);
    unlink(state_host_link_path(supervisor->sandbox->state.instance));
    if (supervisor->host_link_fd >= 0 &&
        uv_poll_init(&supervisor->loop, &supervisor->host_link, supervisor->host_link_fd) == 0)
        uv_poll_start(&supervisor->host_link, UV_READABLE, on_question);
}
