#include "proxy/process/inside.h"

#include "channel/channel.h"
#include "net/socket_address.h"
#include "net/unix_socket.h"
#include "system/loopback.h"
#include "system/packet.h"
#include "system/pod.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#define CONNECT_TRIES 1000
#define CONNECT_PAUSE_MS 10
#define ANSWER_TIMEOUT_MS 60000

_Static_assert(SERVICES_MAX <= INSIDE_SERVICES_MAX && HOST_PORTS_MAX <= INSIDE_HOST_PORTS_MAX,
               "a plan holds any policy");

static struct in_addr ipv4_of(const struct address *address)
{
    return socket_address_of(address, 0).ipv4.sin_addr;
}

static void make_plan(const struct policy *policy, struct inside_plan *plan)
{
    struct address_range range = inside_range(&policy->inside.range);

    plan->version = INSIDE_LINK_VERSION;
    for (size_t i = 0; i < policy->inside.host_ports.count; i++)
        plan->host_ports[plan->host_port_count++] = policy->inside.host_ports.items[i].inside;
    if (!policy->inside.is_transparent)
        return;
    plan->range = ipv4_of(&range.first);
    plan->range_bits = (uint8_t)(range.bits - IPV4_OFFSET_BITS);
    for (size_t i = 0; i < policy->services.count; i++) {
        const struct service *service = &policy->services.items[i];

        if (service->is_literal && address_is_ipv4(&service->ranges[0].first))
            plan->services[plan->service_count++] =
                (struct inside_service){ipv4_of(&service->ranges[0].first), service->port};
    }
}

/* The container that listens there may have started just now. */
static int connect_to_init(const char *path)
{
    int fd;

    for (int tries = 1; (fd = unix_socket_connect(path, SOCK_SEQPACKET)) < 0 && tries < CONNECT_TRIES &&
                        (errno == ENOENT || errno == ECONNREFUSED);
         tries++)
        poll(NULL, 0, CONNECT_PAUSE_MS);
    return fd;
}

static bool take_item(struct inside *inside, struct proxy *proxy, struct inside_item item, int fd,
                      struct error *error)
{
    if (item.kind == INSIDE_HOST_PORT)
        return host_ports_add(&inside->host_ports, proxy, fd, item.port, error);
    if (item.kind == INSIDE_TRANSPARENT)
        return transparent_start(&inside->transparent, proxy, fd, error);
    bool is_taken = item.kind == INSIDE_RESOLVER
                        ? name_server_start(&inside->transparent.names, proxy, &inside->plan, fd)
                        : attempts_start(&inside->attempts, proxy, fd);

    return is_taken || error_add(error, "cannot use a socket from the sandbox: %s", strerror(errno));
}

static bool exchange_plan_for_sockets(struct inside *inside, struct proxy *proxy, int link,
                                      struct error *error)
{
    bool is_sent = packet_send(link, &inside->plan, sizeof inside->plan, NULL, 0);
    struct inside_item item;
    int fd;

    while (is_sent && poll(&(struct pollfd){link, POLLIN}, 1, ANSWER_TIMEOUT_MS) > 0 &&
           packet_receive(link, &item, sizeof item, &fd, 1) == sizeof item) {
        if (item.kind == INSIDE_DONE)
            return true;
        if (!take_item(inside, proxy, item, fd, error))
            return false;
    }
    return error_add(error, "postern-init has not set up the sandbox's network. If transparent or "
                            "synthetic_range has changed, start the whole sandbox again");
}

/* The sidecar is in the sandbox's network itself, and the firewall sends all to these two ports. */
static bool start_in_pod(struct inside *inside, struct proxy *proxy, const struct options *options,
                         struct error *error)
{
    proxy->search_domains = options->search_domains;
    make_plan(proxy->policy, &inside->plan);
    if (!proxy->policy->inside.is_transparent)
        return true;
    int listener = loopback_listen(SOCK_STREAM, POD_TRANSPARENT_PORT);
    int resolver = listener < 0 ? -1 : loopback_listen(SOCK_DGRAM, POD_RESOLVER_PORT);

    if (resolver < 0)
        return error_add(error, "cannot listen on the ports %d and %d: %s", POD_TRANSPARENT_PORT,
                         POD_RESOLVER_PORT, strerror(errno));
    inside->transparent.is_redirected = true;
    return take_item(inside, proxy, (struct inside_item){INSIDE_TRANSPARENT}, listener, error) &&
           take_item(inside, proxy, (struct inside_item){INSIDE_RESOLVER}, resolver, error);
}

bool inside_start(struct inside *inside, struct proxy *proxy, const struct options *options, int *link,
                  struct error *error)
{
    *link = options->inherits_listener && (options->has_inside || options->published.count > 0)
                ? CHANNEL_SOCKETS_FD
                : -1;
    inside->built = proxy->policy->inside;
    if (options->is_in_pod)
        return start_in_pod(inside, proxy, options, error);
    if (!options->has_inside)
        return true;
    if (*link < 0 && (*link = connect_to_init(INSIDE_LINK_PATH)) < 0)
        return error_add(error,
                         "cannot reach postern-init at " INSIDE_LINK_PATH
                         ": %s. Share the volume of `postern-init seal ADDRESS --inside`",
                         strerror(errno));
    inside->attempts.reports_loopback = options->has_channel;
    make_plan(proxy->policy, &inside->plan);
    return (inside->plan.host_port_count == 0 || host_ports_start(&inside->host_ports, proxy, error)) &&
           exchange_plan_for_sockets(inside, proxy, *link, error);
}

void inside_stop_listening(struct inside *inside)
{
    listener_stop(&inside->transparent.listener);
    host_ports_stop_listening(&inside->host_ports);
}

void inside_free(struct inside *inside)
{
    name_server_stop(&inside->transparent.names);
    transport_close(inside->attempts.kernel_log);
    host_ports_free(&inside->host_ports);
}
