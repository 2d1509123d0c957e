#include "proxy/process/sidecar.h"

#include "channel/channel.h"
#include "program/message.h"
#include "proxy/confinement/confinement.h"
#include "proxy/control/capacity.h"
#include "proxy/control/channel_commands.h"
#include "proxy/control/reload.h"
#include "proxy/control/traffic.h"
#include "proxy/core/admission.h"
#include "proxy/core/connection.h"
#include "proxy/frontends/http_proxy.h"
#include "proxy/inspection/origins.h"
#include "proxy/io/library_memory.h"
#include "proxy/log/metrics.h"
#include "proxy/log/records.h"
#include "proxy/process/inside.h"
#include "proxy/process/interception.h"
#include "proxy/process/pod.h"
#include "system/file.h"
#include "system/machine.h"
#include "system/process.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRAIN_MS 2000     /* for open connections, after a signal */
#define LAST_WRITE_MS 500 /* for a slow reader of the log, after that */
#define STOP_TICK_MS 10
#define POD_POLICY_CHECK_MS 1000

enum phase {
    PHASE_SERVING,
    PHASE_DRAINING,
    PHASE_LAST_WRITE,
};

struct sidecar {
    struct proxy proxy;
    struct listener listener;
    struct published_ports published;
    struct inside inside;
    struct channel_commands commands;
    struct metrics metrics;
    const struct options *options;
    enum phase phase;
    uint64_t phase_ends_at;
    uv_timer_t stop_tick;
    uv_timer_t secret_files;
    uv_timer_t pod_policy;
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
    inside_stop_listening(&sidecar->inside);
    published_ports_stop_listening(&sidecar->published);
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
    int fd = log_file_open(path);

    if (fd < 0)
        message("cannot open the audit log \"%s\": %s", path,
                errno == ENXIO ? "nothing is reading from it" : strerror(errno));
    return fd;
}

static bool can_open(const char *path)
{
    FILE *file = fopen(path, "re");

    return file && fclose(file) == 0;
}

static bool load_and_apply(struct sidecar *sidecar, struct error *error)
{
    const struct options *options = sidecar->options;
    struct proxy *proxy = &sidecar->proxy;
    struct policy fresh;

    if (!options_load_policy(options, &fresh, error))
        return false;
    const char *change = options->has_inside || options->is_in_pod
                             ? inside_find_change(&sidecar->inside.built, &fresh.inside)
                             : NULL;

    if (change)
        error_add(error, "%s needs a restart of the whole sandbox", change);
    else if (interception_load_secrets(&fresh, proxy->policy, error) &&
             interception_prepare(proxy, &fresh, options, error))
        return reload_apply(proxy, &fresh, error);
    keys_free_policy(&fresh);
    return false;
}

/* Reads the file and the flags again. If they are wrong, the policy stays. */
static void reload_policy_file(struct sidecar *sidecar)
{
    struct proxy *proxy = &sidecar->proxy;
    const struct options *options = sidecar->options;
    struct error error = {0};
    struct string_list files = policy_source_files(&options->source);
    const char *pipe = policy_source_find_pipe(&options->source);

    /* Opening a pipe would stop every connection until someone wrote to it. */
    if (pipe) {
        message("\"%s\" is not a regular file, so it cannot be read again", pipe);
    } else if (load_and_apply(sidecar, &error)) {
        interception_watch_files(&sidecar->secret_files);
        interception_announce(proxy->policy, options);
        message("reloaded the policy, with %zu allow and %zu deny rules", proxy->policy->allow.count,
                proxy->policy->deny.count);
        return;
    }
    message_error(&error);
    for (size_t i = 0; !pipe && i < files.count; i++) {
        if (stat(files.items[i], &(struct stat){0}) == 0 && !can_open(files.items[i]))
            message("the sidecar can read only in the folders that the file had at its start: if it has "
                    "moved, restart");
    }
    proxy->counts.failed_reloads++;
    records_event(&proxy->log, "reload_failed");
    message("the policy was not reloaded: the old one stays in force");
}

static void on_pod_policy_check(uv_timer_t *timer)
{
    struct sidecar *sidecar = CONTAINER_OF(timer, struct sidecar, pod_policy);

    if (sidecar->phase == PHASE_SERVING && pod_policy_has_changed())
        reload_policy_file(sidecar);
}

static void follow_pod(struct sidecar *sidecar, struct confinement_needs *needs)
{
    STRING_LIST_ADD(&needs->folders, POD_POLICY_FOLDER, POD_SECRETS_FOLDER, POD_TOKEN_FOLDER);
    uv_timer_init(&sidecar->proxy.loop, &sidecar->pod_policy);
    uv_timer_start(&sidecar->pod_policy, on_pod_policy_check, POD_POLICY_CHECK_MS, POD_POLICY_CHECK_MS);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct sidecar *sidecar = handle->data;
    const struct options *options = sidecar->options;

    if (number == SIGTERM || number == SIGINT)
        begin_stopping(sidecar, DRAIN_MS);
    else if (number == SIGHUP && !options->has_channel && sidecar->phase == PHASE_SERVING)
        reload_policy_file(sidecar);
    else if (number == SIGUSR1)
        audit_log_flush(&sidecar->proxy.log); /* which starts a new file if the old one has been rotated */
}

static void on_channel_lost(struct channel_commands *commands, struct error *error)
{
    message_error(error);
    begin_stopping(CONTAINER_OF(commands, struct sidecar, commands), 0);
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

static bool start_log(struct proxy *proxy, const struct options *options)
{
    int fd = options->audit_path ? open_log(options->audit_path) : STDOUT_FILENO;

    if (fd < 0)
        return false;
    if (!options->audit_path)
        process_never_block_on(fd);
    audit_log_start(&proxy->log, &proxy->loop, fd, options->identity);
    if (options->audit_path)
        audit_log_watch(&proxy->log, options->audit_path);
    proxy->log.needs_receipts = options->has_channel;
    return true;
}

static bool start_listening(struct sidecar *sidecar, const struct options *options, struct error *error)
{
    struct proxy *proxy = &sidecar->proxy;
    struct error cause = {0};
    int link;
    bool listens =
        options->inherits_listener
            ? listener_adopt(&sidecar->listener, proxy, CHANNEL_LISTENER_FD, &http_proxy_frontend, &cause)
            : listener_start(&sidecar->listener, proxy, &options->listen, &http_proxy_frontend, &cause);

    if (!listens) {
        error_add(error, "cannot listen on %s: %s. Choose another address with --listen",
                  socket_address_format(&options->listen).text, error_cause(&cause).text);
        error_clear(&cause);
        return false;
    }
    return inside_start(&sidecar->inside, proxy, options, &link, error) &&
           published_ports_start(&sidecar->published, proxy, &options->published, link, error) &&
           (!options->has_metrics || metrics_start(&sidecar->metrics, proxy, &options->metrics, error));
}

/* Under the launcher, the `launch` record names the machine, and the metrics' address may be a container's.
 */
static bool record_start(struct sidecar *sidecar, const char *confinement, const char *machine)
{
    bool runs_alone = !sidecar->options->has_channel;
    const struct published_options *published = &sidecar->options->published;
    struct audit_log *log = &sidecar->proxy.log;

    records_start(log, sidecar->proxy.policy, &sidecar->listener.address, confinement,
                  runs_alone && sidecar->metrics.listener ? &sidecar->metrics.address : NULL,
                  runs_alone ? machine : NULL);
    for (size_t i = 0; i < published->count; i++) {
        const struct published_listener *port = &sidecar->published.listeners[i];
        records_publish(log, port->frontend.port, &port->listener.address);
    }
    audit_log_flush(log);
    return audit_log_is_available(log);
}

static void announce(const struct sidecar *sidecar)
{
    const struct policy *policy = sidecar->proxy.policy;
    const struct gateway_endpoint *gateway = policy_prompts(policy) ? sidecar->options->gateway : NULL;
    struct address_text where = socket_address_format(&sidecar->listener.address);

    if (policy->mode == POLICY_ISOLATED)
        message("listening on %s, and refusing everything: the mode is isolated", where.text);
    else if (policy->allow.count == 0 && policy->services.count == 0 && !policy_inspects(policy) &&
             policy->enforces && !gateway)
        message("listening on %s, and refusing everything: no name is allowed (see --allow)", where.text);
    else
        message("listening on %s, with %zu allow and %zu deny rules", where.text, policy->allow.count,
                policy->deny.count);
    if (gateway)
        message("a person is asked about other names, through %s", gateway->url);
    else if (policy->approval_wait > 0)
        message("nobody is asked about other names, so no connection waits (see --gateway)");
    interception_announce(policy, sidecar->options);
    if (sidecar->metrics.listener && !sidecar->options->metrics.ipv4.sin_port)
        message("the metrics are at http://%s/metrics",
                socket_address_format(&sidecar->metrics.address).text);
    if (sidecar->options->is_in_pod)
        message("the policy is %s",
                file_is_regular(POD_POLICY_FILE)
                    ? "the pod's ConfigMap"
                    : "the default one, as the pod has no ConfigMap with the key " POD_POLICY_KEY);
    else if (socket_address_is_loopback(&sidecar->listener.address))
        message("clients need: export http_proxy=http://%s https_proxy=http://%s", where.text, where.text);
    else
        message("this is not a loopback address: whoever can reach it can use the proxy");
}

static bool start(struct sidecar *sidecar, const struct options *options, struct error *error)
{
    struct proxy *proxy = &sidecar->proxy;
    const union socket_address *dns_server = options->has_dns ? &options->dns : NULL;
    struct address_list refused = {options->refused, options->refused_count};
    struct confinement_needs needs = {
        .policy_files =
            options->has_channel ? (struct string_list){0} : policy_source_files(&options->source),
        .audit_path = options->audit_path,
        .gateway = options->gateway,
        .secrets = &proxy->policy->secrets,
    };

    catch_signals(sidecar);
    if (options->is_in_pod)
        follow_pod(sidecar, &needs);
    list_init(&proxy->active.members);
    list_init(&proxy->lingering.members);
    list_init(&proxy->streams);
    list_init(&proxy->destinations.all);
    uv_timer_init(&proxy->loop, &sidecar->secret_files);
    sidecar->secret_files.data = proxy;
    interception_watch_files(&sidecar->secret_files);
    proxy->dialler.poller = &proxy->poller;
    proxy->approvals = (struct approvals){
        .policy = proxy->policy,
        .log = &proxy->log,
        .on_revoked = admission_revoke,
        .describe_traffic = traffic_describe,
        .on_stop = traffic_cut_off,
        .base_digest = options->base.digest,
        .has_gateway = options->asks || options->gateway,
        .grants.remembers_denials = !options->forgets_denials,
    };
    capacity_set_limits(proxy);
    if (!resolver_start(&proxy->resolver, &proxy->loop, dns_server, error) ||
        !interception_prepare(proxy, proxy->policy, options, error) ||
        !reload_can_enforce(proxy, proxy->policy, error) ||
        !endpoint_start_poller(&proxy->poller, &proxy->loop, error) ||
        !interfaces_start(&proxy->interfaces, &proxy->poller, refused, error) ||
        (options->has_channel && !channel_commands_start(&sidecar->commands, proxy, error)) ||
        !start_listening(sidecar, options, error) || !start_log(proxy, options) ||
        !approvals_start(&proxy->approvals, &proxy->loop, options->gateway, dns_server, error))
        return false;
    process_never_block_on(STDERR_FILENO);

    const char *confinement = confinement_enter(&needs, error);
    return confinement && record_start(sidecar, confinement, machine_describe()->nodename);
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
    channel_commands_stop(&sidecar->commands);
    approvals_stop(&proxy->approvals);
    while (proxy->approvals.sync.remote && !uv_is_closing((uv_handle_t *)&proxy->approvals.sync.pause))
        uv_run(&proxy->loop, UV_RUN_ONCE); /* for the last summary */
    published_ports_stop(&sidecar->published);
    origins_close_all(proxy);
    destinations_free(&proxy->destinations);
    tls_contexts_free(proxy->tls);
    library_memory_count_in(NULL);
    interfaces_stop(&proxy->interfaces);
    resolver_stop(&proxy->resolver);
    meters_free(&proxy->meters);
    audit_log_free(&proxy->log);
    uv_walk(&proxy->loop, close_handle, NULL);
    uv_run(&proxy->loop, UV_RUN_DEFAULT);
    uv_loop_close(&proxy->loop);
    inside_free(&sidecar->inside);
}

static bool serve(struct sidecar *sidecar)
{
    if (!sidecar->commands.input)
        announce(sidecar);
    malloc_trim(0); /* what reading the policy and building the filter have left */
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
                                        .platform = options->shows_uuids ? PLATFORM_DEERFLOW
                                                    : options->is_in_pod ? PLATFORM_KUBERNETES
                                                                         : PLATFORM_NONE},
                              .commands.on_lost = on_channel_lost};
    struct error error = {0};

    if (!confinement_refuse_io_uring(&error)) {
        message_error(&error);
        return EXIT_FAILURE;
    }
    int status = uv_loop_init(&sidecar.proxy.loop);
    if (status) {
        message("cannot set up the event loop: %s", uv_strerror(status));
        return EXIT_FAILURE;
    }
    bool is_clean = start(&sidecar, options, &error) && serve(&sidecar);
    message_error(&error);
    release(&sidecar);
    return is_clean ? EXIT_SUCCESS : EXIT_FAILURE;
}
