#include "sandbox/host_ports.h"

#include "approval/client/local_gateway.h"
#include "base/arena.h"
#include "sandbox/state.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct address loopbacks[] = {{{[10] = 0xff, 0xff, 127, 0, 0, 1}}, {{[15] = 1}}};

uint16_t host_ports_port_of(const char *address)
{
    const char *colon = address ? strrchr(address, ':') : NULL;

    return colon ? (uint16_t)strtoul(colon + 1, NULL, 10) : 0;
}

static const char *find_in_sandbox(const struct sandbox_state *state, uint16_t port)
{
    for (size_t i = 0; i < state->published_count; i++) {
        if (host_ports_port_of(state->published[i].url) == port)
            return arena_format("a published port of the sandbox %s", state->name);
    }
    return state->metrics_port == port ? arena_format("the metrics port of the sandbox %s", state->name)
                                       : NULL;
}

static const char *find_in_sandboxes(uint16_t port)
{
    struct string_list names = state_names();

    for (size_t i = 0; i < names.count; i++) {
        struct sandbox_state *state = NULL;
        struct error unreadable = {0};
        const char *owner =
            state_load(names.items[i], &state, &unreadable) && state ? find_in_sandbox(state, port) : NULL;

        error_clear(&unreadable);
        if (owner && state_status(state) != SANDBOX_DEAD)
            return owner;
    }
    return NULL;
}

const char *host_ports_find_owner(const struct spec *spec, uint16_t port)
{
    if (port == LOCAL_GATEWAY_USUAL_PORT || port == host_ports_port_of(local_gateway_last_url()) ||
        (spec->gateway && !spec->gateway->is_unix && spec->gateway->port == port &&
         spec->gateway->has_address))
        return "the gateway's port";
    if (spec->has_metrics && ntohs(spec->metrics.ipv4.sin_port) == port)
        return "this sandbox's metrics port";
    for (size_t i = 0; i < spec->settings.ports.count; i++) {
        if (spec->settings.ports.items[i].outside == port)
            return "a published port of this sandbox";
    }
    return find_in_sandboxes(port);
}

bool host_ports_check(const struct spec *spec, struct error *error)
{
    const struct host_ports *ports = &spec->policy.inside.host_ports;

    if (ports->count > 0 && spec->policy.mode == POLICY_OPEN)
        return error_add(error, "host ports need the sidecar, and mode: open has none: use allowlist");
    for (size_t i = 0; i < ports->count; i++) {
        const char *owner = host_ports_find_owner(spec, ports->items[i].host);

        if (owner)
            return error_add(error, "%u cannot be a host port: it is %s, which no sandbox may reach",
                             ports->items[i].host, owner);
        for (size_t each = 0; each < spec->settings.ports.count; each++) {
            if (spec->settings.ports.items[each].inside == ports->items[i].inside)
                return error_add(error,
                                 "port %u of the sandbox cannot be both published and a host port: give the "
                                 "host port another, like 1%.4u:%u",
                                 ports->items[i].inside, ports->items[i].inside % 10000U,
                                 ports->items[i].host);
        }
    }
    return true;
}

/* The kernel lists the listeners first. It writes an address as words in this machine's byte order. */
static bool is_in_table(const char *path, uint16_t port)
{
    FILE *table = fopen(path, "re");
    char line[256];
    bool is_found = false;

    while (table && !is_found && fgets(line, sizeof line, table)) {
        char address[33];
        char own_port[5];
        char state[3];

        if (sscanf(line, " %*[0-9]: %32[0-9A-F]:%4s %*s %2s", address, own_port, state) != 3)
            continue;
        if (strtoul(state, NULL, 16) != TCP_LISTEN)
            break;
        unsigned long last_word = strtoul(address + strlen(address) - 8, NULL, 16);

        is_found = strtoul(own_port, NULL, 16) == port &&
                   (last_word == 0 || last_word == htonl(INADDR_LOOPBACK) || last_word == htonl(1));
    }
    if (table)
        fclose(table);
    return is_found;
}

bool host_ports_is_listening(uint16_t port)
{
    return is_in_table("/proc/net/tcp", port) || is_in_table("/proc/net/tcp6", port);
}

/* On loopback, a refusal is back by the time that connect returns. */
int host_ports_connect(uint16_t port)
{
    for (size_t i = 0; i < COUNT_OF(loopbacks); i++) {
        union socket_address to = socket_address_of(&loopbacks[i], port);
        int fd = socket(to.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        int refusal = 0;

        if (fd < 0 && errno != EAFNOSUPPORT)
            return -1;
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if ((connect(fd, &to.any, socket_address_size(&to)) == 0 || errno == EINPROGRESS) &&
            getsockopt(fd, SOL_SOCKET, SO_ERROR, &refusal, &(socklen_t){sizeof refusal}) == 0 && !refusal)
            return fd;
        close(fd);
    }
    errno = ECONNREFUSED;
    return -1;
}
