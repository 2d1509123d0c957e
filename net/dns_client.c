#include "net/dns_client.h"

#include "base/notice.h"

#include <ares.h>
#include <errno.h>
#include <stdio.h>

/* Each round doubles the wait: 7 s in all for one silent server. */
#define FIRST_TIMEOUT_MS 1000
#define TRIES 3

/* Some resolvers drop AAAA questions, and c-ares waits for both kinds. So IPv4 is then asked for alone. */
#define IPV4_ALONE_AFTER_MS 400

struct lookup {
    uv_timer_t timer; /* first, so that its address is the lookup's */
    struct dns_client *client;
    struct dns_question *question; /* NULL once it is answered */
    struct hostname name;
    unsigned open_queries;
};

struct watch {
    uv_poll_t poll; /* first, so that its address is the watch's */
    int fd;
    struct link link;
};

static void on_timer(uv_timer_t *timer);
static void watch_socket(struct dns_client *client, int fd, int events);

static void arm_timer(struct dns_client *client)
{
    struct timeval storage;
    const struct timeval *wait = ares_timeout(client->channel, NULL, &storage);

    if (client->unwatched_events)
        watch_socket(client, client->unwatched_fd, client->unwatched_events);
    if (wait)
        uv_timer_start(&client->timer, on_timer, (uint64_t)(wait->tv_sec * 1000 + wait->tv_usec / 1000 + 1),
                       0);
    else
        uv_timer_stop(&client->timer);
}

static void on_timer(uv_timer_t *timer)
{
    struct dns_client *client = timer->data;

    ares_process_fd(client->channel, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    arm_timer(client);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct dns_client *client = poll->data;
    struct watch *watch = (struct watch *)poll;

    /* libuv stops a handle on a socket error, such as an ICMP refusal. c-ares finds the error by reading. */
    if (status < 0) {
        events = UV_READABLE | UV_WRITABLE;
        uv_poll_start(poll, UV_READABLE, on_poll);
    }
    ares_process_fd(client->channel, events & UV_READABLE ? watch->fd : ARES_SOCKET_BAD,
                    events & UV_WRITABLE ? watch->fd : ARES_SOCKET_BAD);
    arm_timer(client);
}

static struct watch *find_watch(struct dns_client *client, int fd)
{
    for (struct link *link = client->watches.next; link != &client->watches; link = link->next) {
        struct watch *watch = CONTAINER_OF(link, struct watch, link);
        if (watch->fd == fd)
            return watch;
    }
    return NULL;
}

static struct watch *add_watch(struct dns_client *client, int fd)
{
    struct watch *watch = malloc(sizeof *watch);

    if (!watch || uv_poll_init(client->timer.loop, &watch->poll, fd) != 0) {
        free(watch);
        return NULL;
    }
    watch->poll.data = client;
    watch->fd = fd;
    list_append(&client->watches, &watch->link);
    return watch;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/*
 * c-ares keeps a socket for as long as questions overlap, so one that cannot be watched now is tried again.
 */
static void watch_socket(struct dns_client *client, int fd, int events)
{
    struct watch *watch = find_watch(client, fd);

    if (!watch && events)
        watch = add_watch(client, fd);
    if (fd == client->unwatched_fd || (!watch && events)) {
        client->unwatched_fd = fd;
        client->unwatched_events = watch ? 0 : events;
    }
    if (watch && events) {
        uv_poll_start(&watch->poll, events, on_poll);
    } else if (watch) {
        list_remove(&watch->link);
        uv_close((uv_handle_t *)&watch->poll, free_handle);
    }
}

static void on_socket_state(void *client, ares_socket_t fd, int wants_read, int wants_write)
{
    watch_socket(client, fd, (wants_read ? UV_READABLE : 0) | (wants_write ? UV_WRITABLE : 0));
}

static bool ignores_hosts_file;

void dns_client_ignore_hosts_file(void)
{
    ignores_hosts_file = true;
}

static struct stat stat_resolv_conf(void)
{
    struct stat status;

    return stat("/etc/resolv.conf", &status) == 0 ? status : (struct stat){0};
}

/* Replaces the channel, or leaves the old one. */
static int open_channel(struct dns_client *client)
{
    /* Old versions ignore NOSEARCH, and new ones derive a domain from an empty list: both are needed. */
    char files_then_dns[] = "fb";
    struct ares_options options = {
        .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
        .ndomains = 0,
        .lookups = files_then_dns + ignores_hosts_file,
        .timeout = FIRST_TIMEOUT_MS,
        .tries = TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = client,
    };
    int mask = ARES_OPT_FLAGS | ARES_OPT_DOMAINS | ARES_OPT_LOOKUPS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
               ARES_OPT_SOCK_STATE_CB;
#ifdef ARES_OPT_QUERY_CACHE
    mask |= ARES_OPT_QUERY_CACHE; /* with a lifetime of 0: a hit there would report its TTL afresh */
#endif
    struct stat resolv_conf = stat_resolv_conf();
    ares_channel channel;

    int status = ares_init_options(&channel, &options, mask);
    if (status != ARES_SUCCESS)
        return status;
    if (client->server)
        status = ares_set_servers_ports_csv(channel, socket_address_format(client->server).text);
    if (status != ARES_SUCCESS) {
        ares_destroy(channel);
        return status;
    }
    dns_client_stop(client);
    client->channel = channel;
    client->resolv_conf = resolv_conf;
    return ARES_SUCCESS;
}

/* A laptop's name servers change with its network. */
static void follow_resolv_conf(struct dns_client *client)
{
    if (client->server || client->open_questions > 0)
        return;
    struct stat now = stat_resolv_conf();
    const struct stat *then = &client->resolv_conf;

    if (now.st_ino == then->st_ino && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
        now.st_mtim.tv_nsec == then->st_mtim.tv_nsec)
        return;
    /* c-ares would take a file that it cannot open for an empty one, and ask 127.0.0.1. */
    FILE *file = fopen("/etc/resolv.conf", "re");
    if (file)
        fclose(file);
    if (file || errno == ENOENT) {
        open_channel(client);
    } else if (errno == EACCES) {
        notice("/etc/resolv.conf has moved out of reach, so the name servers stay as they were: restart to "
               "follow it");
        client->resolv_conf = now;
    }
}

bool dns_client_start(struct dns_client *client, uv_loop_t *loop, const union socket_address *server,
                      struct error *error)
{
    *client = (struct dns_client){.server = server};
    list_init(&client->watches);
    uv_timer_init(loop, &client->timer);
    client->timer.data = client;

    int status = open_channel(client);
    return status == ARES_SUCCESS || error_add(error, "cannot set up DNS: %s", ares_strerror(status));
}

static const char *explain(int status)
{
    switch (status) {
    case ARES_ENOTFOUND:
        return "DNS does not know the name";
    case ARES_SUCCESS:
    case ARES_ENODATA:
        return "the name has no address";
    case ARES_ETIMEOUT:
        return "the DNS server did not answer";
    default:
        return "the DNS server failed or could not be reached";
    }
}

static void lower_ttl(uint32_t *ttl, int candidate)
{
    if (candidate < 0)
        *ttl = 0;
    else if ((uint32_t)candidate < *ttl)
        *ttl = (uint32_t)candidate;
}

static struct dns_answer collect(const struct ares_addrinfo *info, struct address *storage)
{
    struct dns_answer answer = {.addresses.items = storage, .ttl = UINT32_MAX};

    for (const struct ares_addrinfo_cname *alias = info->cnames; alias; alias = alias->next)
        lower_ttl(&answer.ttl, alias->ttl);
    for (const struct ares_addrinfo_node *node = info->nodes; node; node = node->ai_next) {
        if (answer.addresses.count == DNS_ADDRESSES_MAX)
            return (struct dns_answer){.failure = "the name has more than 256 addresses"};
        if (socket_address_ip(node->ai_addr, &storage[answer.addresses.count]))
            answer.addresses.count++;
        lower_ttl(&answer.ttl, node->ai_ttl);
    }
    return answer;
}

static void settle(struct lookup *lookup, int status, struct ares_addrinfo *info, bool is_last_word)
{
    struct address storage[DNS_ADDRESSES_MAX];
    struct dns_answer answer =
        status == ARES_SUCCESS && info ? collect(info, storage) : (struct dns_answer){0};
    struct dns_question *question = lookup->question;

    if (info)
        ares_freeaddrinfo(info);
    if (answer.addresses.count == 0 && !answer.failure)
        answer.failure = explain(status);
    if (question && (is_last_word || !answer.failure)) {
        lookup->question = NULL;
        question->on_answer(question, &answer);
    }
    if (--lookup->open_queries > 0)
        return;
    lookup->client->open_questions--; /* only now: the channel must not be replaced from its own callback */
    uv_close((uv_handle_t *)&lookup->timer, free_handle);
}

static void on_both(void *lookup, int status, int timeouts, struct ares_addrinfo *info)
{
    (void)timeouts;
    settle(lookup, status, info, true);
}

static void on_ipv4(void *lookup, int status, int timeouts, struct ares_addrinfo *info)
{
    (void)timeouts;
    settle(lookup, status, info, false);
}

static void query(struct lookup *lookup, int family)
{
    /* Sorting would connect a UDP socket to each address before it has been checked. */
    const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = family};

    lookup->open_queries++;
    ares_getaddrinfo(lookup->client->channel, lookup->name.text, NULL, &hints,
                     family == AF_INET ? on_ipv4 : on_both, lookup);
    arm_timer(lookup->client);
}

static void on_slow(uv_timer_t *timer)
{
    query((struct lookup *)timer, AF_INET);
}

void dns_client_ask(struct dns_client *client, const struct hostname *name, struct dns_question *question)
{
    struct lookup *lookup = malloc(sizeof *lookup);

    if (!lookup) {
        question->on_answer(question, &(struct dns_answer){.failure = "the proxy is out of memory"});
        return;
    }
    follow_resolv_conf(client);
    *lookup = (struct lookup){.client = client, .question = question, .name = *name};
    client->open_questions++;
    uv_timer_init(client->timer.loop, &lookup->timer);
    uv_timer_start(&lookup->timer, on_slow, IPV4_ALONE_AFTER_MS, 0);
    query(lookup, AF_UNSPEC);
}

void dns_client_stop(struct dns_client *client)
{
    if (!client->channel)
        return; /* it may never have started, and libuv cannot stop a timer that it has not set up */
    ares_destroy(client->channel);
    client->channel = NULL;
    uv_timer_stop(&client->timer);
}
