#include "proxy/origin/dial.h"

#include "net/socket_address.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define ATTEMPTS_MAX 8
#define ATTEMPT_DELAY_MS 250

struct attempt {
    struct checked_address to;
    struct transport *transport; /* while it is connecting */
};

struct dial {
    uv_timer_t timer; /* first, so that its address is the dial's */
    struct dialler *dialler;
    dial_callback *on_done;
    void *owner;
    uint16_t port;
    bool has_both_families;
    struct refusal failure;
    size_t count;
    size_t started;
    size_t connecting;
    struct attempt attempts[ATTEMPTS_MAX];
};

static void free_dial(uv_handle_t *timer)
{
    free(timer);
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    for (size_t i = 0; i < dial->started; i++)
        transport_close(dial->attempts[i].transport);
    uv_close((uv_handle_t *)&dial->timer, free_dial);
}

static void finish(struct dial *dial, struct dial_outcome outcome)
{
    dial_cancel(dial);
    dial->on_done(dial->owner, &outcome);
}

/* "No route" is what a family that this machine lacks always says, so any other failure is worth more. */
static void note_failure(struct dial *dial, int error)
{
    if (error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS || error == ENOSPC)
        dial->failure = refusal_of(REASON_OVERLOADED, "the proxy is out of sockets");
    else if (error == ECONNREFUSED)
        dial->failure = refusal_of(REASON_CONNECT_FAILURE, "the host refused the connection");
    else if (error == ETIMEDOUT)
        dial->failure = refusal_of(REASON_ORIGIN_TIMEOUT, NULL);
}

int dial_socket(const struct checked_address *address)
{
    int family = address_is_ipv4(&address->address) ? AF_INET : AF_INET6;

    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

struct transport *dial_connect(struct poller *poller, int fd, const struct checked_address *address,
                               uint16_t port, transport_callback *on_ready, void *owner)
{
    union socket_address to = socket_address_of(&address->address, port);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(fd, &to.any, socket_address_size(&to)) != 0 && errno != EINPROGRESS) {
        int cause = errno;
        close(fd);
        errno = cause;
        return NULL;
    }
    struct transport *transport = endpoint_open(poller, fd, on_ready, owner);
    if (!transport)
        errno = ENOMEM;
    return transport;
}

static void on_attempt_ready(struct transport *transport);
static void on_timer(uv_timer_t *timer);

/* Starts one more attempt. The timer then starts the next, or reports that all have failed. */
static void advance(struct dial *dial)
{
    while (dial->started < dial->count) {
        struct attempt *attempt = &dial->attempts[dial->started++];
        int fd = dial_socket(&attempt->to);

        if (fd >= 0)
            attempt->transport =
                dial_connect(dial->dialler->poller, fd, &attempt->to, dial->port, on_attempt_ready, dial);
        if (attempt->transport) {
            dial->connecting++;
            break;
        }
        note_failure(dial, errno);
    }
    if (dial->connecting == 0)
        uv_timer_start(&dial->timer, on_timer, 0, 0);
    else if (dial->started < dial->count)
        uv_timer_start(&dial->timer, on_timer, ATTEMPT_DELAY_MS, 0);
}

static void on_timer(uv_timer_t *timer)
{
    struct dial *dial = (struct dial *)timer;

    if (dial->connecting == 0)
        finish(dial, (struct dial_outcome){.refusal = dial->failure});
    else
        advance(dial);
}

static void on_attempt_ready(struct transport *transport)
{
    struct dial *dial = transport->owner;
    struct attempt *attempt = dial->attempts;
    int error = 0;

    if (!transport->is_writable)
        return;
    while (attempt->transport != transport)
        attempt++;
    attempt->transport = NULL;
    dial->connecting--;

    if (!transport->has_failed) {
        if (dial->has_both_families)
            dial->dialler->prefers_ipv4 = address_is_ipv4(&attempt->to.address);
        finish(dial, (struct dial_outcome){
                         .transport = transport, .has_address = true, .address = attempt->to.address});
        return;
    }
    getsockopt(endpoint_fd(transport), SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    note_failure(dial, error);
    transport_close(transport);
    advance(dial);
}

/* The two families take turns, each in the order of the answer. */
static void plan(struct dial *dial, const struct checked_address *addresses, size_t count)
{
    size_t next_ipv4 = 0;
    size_t next_ipv6 = 0;

    for (bool ipv4 = dial->dialler->prefers_ipv4; dial->count < count && dial->count < ATTEMPTS_MAX;
         ipv4 = !ipv4) {
        size_t *next = ipv4 ? &next_ipv4 : &next_ipv6;

        while (*next < count && address_is_ipv4(&addresses[*next].address) != ipv4)
            ++*next;
        if (*next == count)
            continue;
        dial->attempts[dial->count++].to = addresses[(*next)++];
        if (ipv4 != address_is_ipv4(&dial->attempts[0].to.address))
            dial->has_both_families = true;
    }
}

struct dial *dial_start(struct dialler *dialler, const struct checked_address *addresses, size_t count,
                        uint16_t port, dial_callback *on_done, void *owner)
{
    struct dial *dial = malloc(sizeof *dial);

    if (!dial)
        return NULL;
    *dial = (struct dial){
        .dialler = dialler,
        .on_done = on_done,
        .owner = owner,
        .port = port,
        .failure.reason = REASON_CONNECT_FAILURE,
    };
    uv_timer_init(dialler->poller->poll.loop, &dial->timer);
    plan(dial, addresses, count);
    advance(dial);
    return dial;
}
