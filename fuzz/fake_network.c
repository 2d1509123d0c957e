#include "fuzz/fake_network.h"

#include "config/policy_file.h"
#include "fuzz/scratch.h"
#include "fuzz/target.h"
#include "proxy/control/capacity.h"
#include "proxy/core/admission.h"
#include "proxy/frontends/http_proxy.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *policy_text =
    "network: {allow_domains: [allowed.test, '*.wild.test'], deny_domains: [denied.wild.test],"
    " services: [{host: db.test, port: 5432}]}";

static struct fake_network the_network;

/* These are the linker's names. */
__typeof__(dns_client_ask) __wrap_dns_client_ask;
int __wrap_socket(int family, int type, int protocol);
int __wrap_connect(int fd, const struct sockaddr *to, socklen_t size);
ssize_t __wrap_recv(int fd, void *into, size_t size, int flags);

void __wrap_dns_client_ask(struct dns_client *client, const struct hostname *name,
                           struct dns_question *question)
{
    struct address addresses[] = {address_from_ipv4((uint8_t[]){11, 0, 0, 1}),
                                  address_from_ipv4((uint8_t[]){10, 0, 0, 1})};

    (void)client;
    HOLDS(the_network.asked.length == 0);
    the_network.asked = *name;
    question->on_answer(
        question, &(struct dns_answer){
                      .addresses = {addresses, slice_starts_with(hostname_slice(name), "private") ? 2 : 1}});
}

int __wrap_socket(int family, int type, int protocol)
{
    int ends[2];

    HOLDS(family == AF_INET && socketpair(AF_UNIX, type, protocol, ends) == 0);
    if (the_network.origin < 0) {
        the_network.origin = ends[0];
    } else {
        HOLDS(policy_inspects(&the_network.policy) &&
              the_network.later_origin_count < FAKE_NETWORK_ORIGINS_MAX);
        the_network.later_origins[the_network.later_origin_count++] = ends[0];
    }
    return ends[1];
}

int __wrap_connect(int fd, const struct sockaddr *to, socklen_t size)
{
    const struct sockaddr_in *address = (const void *)to;

    HOLDS(fd >= 0 && size == sizeof *address && address->sin_addr.s_addr == htonl(0x0b000001));
    the_network.port = ntohs(address->sin_port);
    return 0;
}

/* Only TCP can discard without a buffer. */
ssize_t __wrap_recv(int fd, void *into, size_t size, int flags)
{
    static char bin[64 * KIB];

    return recvfrom(fd, into ? into : bin, into || size < sizeof bin ? size : sizeof bin, flags & ~MSG_TRUNC,
                    NULL, NULL);
}

void fake_network_choose_policy(const char *text)
{
    policy_text = text;
}

static const char *look_up(const char *variable)
{
    (void)variable;
    return FAKE_NETWORK_SECRET;
}

static void load_policy(struct fake_network *network)
{
    static struct problems problems;

    keys_init_policy(&network->policy);
    HOLDS(policy_file_parse(slice_of(policy_text), &(struct config){&problems, look_up},
                            &(struct configuration){&network->policy}));
}

static void start(struct fake_network *network)
{
    struct proxy *proxy = &network->proxy;

    signal(SIGPIPE, SIG_IGN);
    load_policy(network);
    proxy->policy = &network->policy;
    proxy->dialler.poller = &proxy->poller;
    list_init(&proxy->active.members);
    list_init(&proxy->lingering.members);
    list_init(&proxy->streams);
    list_init(&proxy->destinations.all);
    proxy->approvals =
        (struct approvals){.policy = proxy->policy, .log = &proxy->log, .on_revoked = admission_revoke};
    capacity_set_limits(proxy);
    HOLDS(uv_loop_init(&proxy->loop) == 0 &&
          endpoint_start_poller(&proxy->poller, &proxy->loop, &(struct error){0}));
    HOLDS(resolver_start(&proxy->resolver, &proxy->loop, NULL, &(struct error){0}) &&
          approvals_start(&proxy->approvals, &proxy->loop, NULL, NULL, &(struct error){0}));
    network->log = memfd_create("log", MFD_CLOEXEC);
    HOLDS(fcntl(network->log, F_SETFL, O_APPEND) == 0);
    audit_log_start(&proxy->log, &proxy->loop, network->log, (struct audit_identity){"box", {"1"}});
}

struct fake_network *fake_network_begin(void)
{
    struct fake_network *network = &the_network;
    int ends[2];

    if (!network->proxy.policy)
        start(network);
    HOLDS(ftruncate(network->log, 0) == 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    network->client = ends[0];
    network->origin = -1;
    network->port = 0;
    network->asked = (struct hostname){0};
    connection_accept(&network->proxy, ends[1], &http_proxy_frontend);
    return network;
}

struct slice fake_network_log(const struct fake_network *network)
{
    static char text[4 * AUDIT_LINE_MAX];
    ssize_t count = pread(network->log, text, sizeof text, 0);

    HOLDS(count >= 0);
    return (struct slice){text, (size_t)count};
}

void fake_network_end(struct fake_network *network)
{
    struct proxy *proxy = &network->proxy;

    close(network->client);
    close(network->origin);
    while (network->later_origin_count > 0)
        close(network->later_origins[--network->later_origin_count]);
    for (int i = 0;
         i < 100 &&
         (i == 0 || proxy->active.count + proxy->lingering.count + proxy->destinations.origin_count > 0);
         i++)
        scratch_settle(&proxy->loop);
    HOLDS(proxy->active.count + proxy->lingering.count + proxy->destinations.origin_count == 0);
    HOLDS(proxy->pool.used == 0 && proxy->pool.promised == 0);
    destinations_free(&proxy->destinations);
}

void fake_network_reset(struct fake_network *network)
{
    struct proxy *proxy = &network->proxy;

    keys_free_policy(&network->policy);
    load_policy(network);
    capacity_set_limits(proxy);
    meters_free(&proxy->meters);
    grant_table_free(&proxy->approvals.grants);
    proxy->approvals.grants = (struct grant_table){.grant_ttl = network->policy.temporary_grant_ttl};
    proxy->approvals.has_gateway = false;
    proxy->is_frozen = false;
}
