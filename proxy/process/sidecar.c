#include "proxy/process/sidecar.h"

#include "program/message.h"
#include "proxy/confinement/confinement.h"
#include "proxy/control/capacity.h"
#include "proxy/control/channel_commands.h"
#include "proxy/control/reload.h"
#include "proxy/core/connection.h"
#include "proxy/frontends/listener.h"
#include "proxy/log/records.h"
#include "system/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define DRAIN_MS 2000     /* for open connections, after a signal */
#define LAST_WRITE_MS 500 /* for a slow reader of the log, after that */
#define STOP_TICK_MS 10

enum phase {
    PHASE_SERVING,
    PHASE_DRAINING,
    PHASE_LAST_WRITE,
};

struct sidecar {
    struct proxy proxy;
    struct listener listener;
    struct listener published[PUBLISHED_PORTS_MAX];
    struct channel_commands orders;
    struct metrics metrics;
    const struct options *options;
    enum phase phase;
    uint64_t phase_ends_at;
    uv_timer_t stop_tick;
    uv_signal_t signals[4];
};

static void on_stop_tick(uv_timer_t *timer)
{
    struct sidecar *sidecar = timer->data;
    struct proxy *proxy = &sidecar->proxy;
    uint64_t now = uv_now(&proxy->loop);

    if (sidecar->phase == PHASE_DRAINING && (proxy->active.count == 0 || now >= sidecar->phase_ends_at)) {
        connection_close_all(proxy);
        audit_log_end(&proxy->log);
        sidecar->phase = PHASE_LAST_WRITE;
        sidecar->phase_ends_at = now + LAST_WRITE_MS;
    }
    if (sidecar->phase == PHASE_LAST_WRITE &&
        (audit_log_unwritten(&proxy->log) == 0 || now >= sidecar->phase_ends_at))
        uv_stop(&proxy->loop);
}

static void stop_listening(struct sidecar *sidecar)
{
    listener_stop(&sidecar->listener);
    metrics_stop(&sidecar->metrics);
    for (size_t i = 0; i < COUNT_OF(sidecar->published); i++)
        listener_stop(&sidecar->published[i]);
}

/* A second call ends the draining at once. */
static void begin_stopping(struct sidecar *sidecar, uint64_t drain_ms)
{
    if (sidecar->phase == PHASE_DRAINING)
        sidecar->phase_ends_at = 0;
    if (sidecar->phase != PHASE_SERVING)
        return;
    stop_listening(sidecar);
    sidecar->phase = PHASE_DRAINING;
    sidecar->phase_ends_at = uv_now(&sidecar->proxy.loop) + drain_ms;
    uv_timer_start(&sidecar->stop_tick, on_stop_tick, 0, STOP_TICK_MS);
}

static int open_log(const char *path)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);

    if (fd < 0)
        message("cannot open the audit log \"%s\": %s", path,
                errno == ENXIO ? "nothing is reading from it" : strerror(errno));
    return fd;
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct sidecar *sidecar = handle->data;
    const struct options *options = sidecar->options;

    if (number == SIGTERM || number == SIGINT)
        begin_stopping(sidecar, DRAIN_MS);
    else if (number == SIGHUP && !options->has_channel && sidecar->phase == PHASE_SERVING)
        reload_from_source(&sidecar->proxy, options);
    else if (number == SIGUSR1 && options->audit_path && sidecar->proxy.log.is_file)
        audit_log_move_to(&sidecar->proxy.log, open_log(options->audit_path));
}

static void on_channel_lost(struct channel_commands *orders)
{
    begin_stopping(CONTAINER_OF(orders, struct sidecar, orders), 0);
}

static void catch_signals(struct sidecar *sidecar)
{
    static const int numbers[COUNT_OF(sidecar->signals)] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1};

    uv_timer_init(&sidecar->proxy.loop, &sidecar->stop_tick);
    sidecar->stop_tick.data = sidecar;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(&sidecar->proxy.loop, &sidecar->signals[i]);
        sidecar->signals[i].data = sidecar;
        uv_signal_start(&sidecar->signals[i], on_signal, numbers[i]);
    }
}

static bool fail(const char *what, const char *cause)
{
    message("cannot %s: %s", what, cause);
    return false;
}

static bool start_log(struct proxy *proxy, const struct options *options)
{
    int fd = options->audit_path ? open_log(options->audit_path) : STDOUT_FILENO;

    if (fd < 0)
        return false;
    if (!options->audit_path)
        process_never_block_on(fd);
    audit_log_start(&proxy->log, &proxy->loop, fd, options->identity);
    proxy->log.needs_receipts = options->has_channel;
    return true;
}

static bool start_listening(struct sidecar *sidecar, const struct options *options)
{
    if (!listener_start(&sidecar->listener, &sidecar->proxy,
                        options->inherits_listener ? NULL : &options->listen, NULL)) {
        message("cannot listen on %s: %s. Choose another address with --listen",
                socket_address_format(&options->listen).text, strerror(errno));
        return false;
    }
    for (size_t i = 0; i < options->relay.count; i++) {
        const struct published_port *port = &options->relay.ports[i];
        if (!listener_start(&sidecar->published[i], &sidecar->proxy, &port->listen, port)) {
            message("cannot publish on %s: %s", socket_address_format(&port->listen).text, strerror(errno));
            return false;
        }
    }
    if (!options->has_metrics || metrics_start(&sidecar->metrics, &sidecar->proxy, &options->metrics))
        return true;
    message("cannot serve the metrics on %s: %s", socket_address_format(&options->metrics).text,
            strerror(errno));
    return false;
}

static void record_published(struct audit_log *log, const struct listener *listener)
{
    struct audit_record record;

    audit_log_begin(log, &record, "publish");
    audit_record_number(&record, "port", ntohs(listener->published->service.ipv4.sin_port));
    audit_record_text(&record, "listen", socket_address_format(&listener->address).text);
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

static bool record_start(struct sidecar *sidecar, const char *confinement)
{
    struct proxy *proxy = &sidecar->proxy;
    struct audit_record record;

    audit_log_begin(&proxy->log, &record, "start");
    records_add_policy(&record, proxy->policy);
    audit_record_text(&record, "listen", socket_address_format(&sidecar->listener.address).text);
    audit_record_text(&record, "version", POSTERN_VERSION);
    audit_record_text(&record, "confinement", confinement);
    audit_log_add(&proxy->log, &record, AUDIT_ORDINARY);
    for (size_t i = 0; i < proxy->inbound.options->count; i++)
        record_published(&proxy->log, &sidecar->published[i]);
    audit_log_flush(&proxy->log);
    return audit_log_is_available(&proxy->log);
}

static void announce(const struct sidecar *sidecar)
{
    const struct policy *policy = sidecar->proxy.policy;
    const struct gateway_endpoint *gateway = policy_prompts(policy) ? sidecar->options->gateway : NULL;
    struct address_text where = socket_address_format(&sidecar->listener.address);

    if (policy->mode == POLICY_ISOLATED)
        message("listening on %s, and refusing everything: the mode is isolated", where.text);
    else if (policy->allow.count == 0 && policy->services.count == 0 && policy->enforces && !gateway)
        message("listening on %s, and refusing everything: no name is allowed (see --allow)", where.text);
    else
        message("listening on %s, with %zu allow and %zu deny rules", where.text, policy->allow.count,
                policy->deny.count);
    if (gateway)
        message("a person is asked about other names, through %s", gateway->url);
    else if (policy->approval_wait > 0)
        message("nobody is asked about other names, so no connection waits (see --gateway)");
    if (socket_address_is_loopback(&sidecar->listener.address))
        message("clients need: export http_proxy=http://%s https_proxy=http://%s", where.text, where.text);
    else
        message("this is not a loopback address: whoever can reach it can use the proxy");
}

static bool start(struct sidecar *sidecar, const struct options *options)
{
    struct proxy *proxy = &sidecar->proxy;

    catch_signals(sidecar);
    list_init(&proxy->active.members);
    list_init(&proxy->lingering.members);
    proxy->dialler.poller = &proxy->poller;
    capacity_share_out(proxy);

    struct error error = {0};
    if (!resolver_start(&proxy->resolver, &proxy->loop, options->has_dns ? &options->dns : NULL, &error)) {
        message_error(&error);
        return false;
    }
    if (!endpoint_start_poller(&proxy->poller, &proxy->loop))
        return fail("set up epoll", strerror(errno));
    if (!interfaces_start(&proxy->interfaces, &proxy->poller,
                          (struct address_list){options->refused, options->refused_count}))
        return fail("list this machine's addresses over netlink", strerror(errno));
    if (!inbound_start(&proxy->inbound, &options->relay, &proxy->poller) ||
        (options->has_channel && !channel_commands_start(&sidecar->orders, proxy)))
        return fail("use the launcher's descriptors", strerror(errno));
    if (!start_listening(sidecar, options) || !start_log(proxy, options) ||
        !approvals_start(&proxy->approvals, proxy, options, &error)) {
        message_error(&error);
        return false;
    }
    process_never_block_on(STDERR_FILENO);
    const char *confinement = confinement_enter(options);
    return confinement && record_start(sidecar, confinement);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* The process is about to end anyway. Freeing everything lets the leak checker see what a connection lost. */
static void release(struct sidecar *sidecar)
{
    struct proxy *proxy = &sidecar->proxy;
    sigset_t all;

    /* Closing a signal's handle restores its default, and a second Ctrl-C would then spoil the status. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    stop_listening(sidecar);
    channel_commands_stop(&sidecar->orders);
    approvals_stop(&proxy->approvals);
    inbound_stop(&proxy->inbound);
    interfaces_stop(&proxy->interfaces);
    resolver_stop(&proxy->resolver);
    meters_free(&proxy->meters);
    audit_log_free(&proxy->log);
    uv_walk(&proxy->loop, close_handle, NULL);
    uv_run(&proxy->loop, UV_RUN_DEFAULT);
    uv_loop_close(&proxy->loop);
}

static bool serve(struct sidecar *sidecar)
{
    if (!sidecar->orders.input)
        announce(sidecar);
    uv_run(&sidecar->proxy.loop, UV_RUN_DEFAULT);

    uint64_t unwritten = audit_log_unwritten(&sidecar->proxy.log);
    if (unwritten > 0)
        message("%llu audit records could not be written", (unsigned long long)unwritten);
    return unwritten == 0;
}

int sidecar_run(const struct options *options, struct policy *policy)
{
    struct sidecar sidecar = {.options = options,
                              .proxy = {.policy = policy,
                                        .awaits_probe = options->awaits_probe,
                                        .shows_uuids = options->shows_uuids},
                              .orders.on_lost = on_channel_lost};

    if (!confinement_refuse_io_uring())
        return EXIT_FAILURE;
    int error = uv_loop_init(&sidecar.proxy.loop);
    if (error) {
        message("cannot set up the event loop: %s", uv_strerror(error));
        return EXIT_FAILURE;
    }
    bool is_clean = start(&sidecar, options) && serve(&sidecar);
    release(&sidecar);
    return is_clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
