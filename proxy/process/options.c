#include "proxy/process/options.h"

#include "config/base_policy.h"
#include "config/policy_warnings.h"
#include "net/tcp_listen.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "proxy/process/pod.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define DEFAULT_PORT 3128
#define DNS_PORT 53
#define REFUSED_MAX 4096

static const char help_format[] =
    "[--config FILE] [--allow NAME]... [OPTIONS]\n"
    "\n"
    "Runs the sidecar: an HTTP proxy that lets through only the names that the policy allows, and only to\n"
    "public addresses. Every decision goes to the audit log. SIGTERM or Ctrl-C stops it, SIGHUP reloads\n"
    "the policy, and SIGUSR1 reopens the log.\n"
    "\n" KEY_FLAGS_HELP
    "  --listen ADDR          where clients connect (default: $POSTERN_LISTEN, or 127.0.0.1:3128)\n"
    "  --audit FILE           append the audit log to FILE (default: standard output)\n"
    "  --sandbox-id ID        the sandbox's name in the log (default: default)\n"
    "  --ca-output FILE       write the certificate that clients must trust for hosts whose TLS is opened\n"
    "  --dns ADDR             ask this name server, not those of /etc/resolv.conf\n"
    "  --metrics ADDR         serve /metrics and /healthz there, out of the sandbox's reach\n"
    "                         (default: $POSTERN_METRICS)\n"
    "  --health               instead, ask the /healthz of the sidecar that has these --metrics\n"
    "  --refuse-from FILE     refuse the addresses in FILE, one on each line: those of a container's host\n"
    "  --await-probe          expect the probe of `postern-init seal`, and log it as that\n"
    "  --inside               also serve the clients that ignore the proxy, beside `postern-init seal "
    "--inside`\n"
    "  --gateway URL          ask a person about unlisted names, through this gateway\n"
    "  --token-file FILE      with the token that `postern token NAME` has made for this sandbox\n"
    "  --pod                  in a Kubernetes pod: take the settings that `postern inject` has given it\n"
    "  --channel              for the launcher: take the policy and commands from standard input\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  %s --allow pypi.org --allow '*.pythonhosted.org'\n"
    "  %s --config postern.yaml --listen 172.30.0.2:3128 --audit audit.jsonl\n"
    "\n"
    "Then, for the client:\n"
    "  export http_proxy=http://127.0.0.1:3128 https_proxy=http://127.0.0.1:3128\n"
    "\n"
    "Exit status: 0 stopped cleanly, 1 failed, 2 a mistake in the arguments or the policy.\n";

static bool parse_dns(const char *text, struct options *options, struct error *error)
{
    options->has_dns = text != NULL;
    return !text || socket_address_parse(text, DNS_PORT, &options->dns) ||
           error_add(error,
                     "--dns cannot be \"%s\": write an IP address, like 192.0.2.53 or [2001:db8::53]:5353",
                     text);
}

/* The sandbox reaches the address of --listen, and so whatever else listens on it. */
static bool parse_metrics(const char *text, struct options *options, struct error *error)
{
    struct address addresses[2];

    options->has_metrics = text != NULL;
    if (text && options->is_in_pod) /* whose firewall closes this port to the other containers */
        return tcp_listen_parse("--metrics", text, POD_METRICS_PORT, &options->metrics, error);
    if (!text || !tcp_listen_parse_fixed("--metrics", text, &options->metrics, error))
        return !text;
    if (socket_address_is_loopback(&options->metrics) ||
        (socket_address_ip(&options->metrics.any, &addresses[0]) &&
         socket_address_ip(&options->listen.any, &addresses[1]) &&
         memcmp(&addresses[0], &addresses[1], sizeof addresses[0]) != 0))
        return true;
    return error_add(
        error,
        "--metrics cannot have the address of --listen, which the sandbox reaches: use loopback, or an "
        "address on another network");
}

static bool check_sandbox_id(struct slice id, struct error *error)
{
    if (id.length > 0 && id.length <= SANDBOX_ID_MAX &&
        slice_span(id, ASCII_ALPHANUMERICS "._-") == id.length)
        return true;
    return error_add(
        error, "--sandbox-id cannot be \"%.*s\": use 1 to 128 letters, digits, dots, hyphens and underscores",
        EXCERPT(id));
}

static bool parse_gateway(const char *url, const char *token_file, struct options *options,
                          struct error *error)
{
    if (!url && !token_file)
        return true;
    options->gateway = malloc(sizeof *options->gateway);
    if (!options->gateway)
        return error_add(error, "out of memory");
    return gateway_endpoint_parse(options->gateway, url, token_file, error);
}

bool options_add_refused(struct options *options, const char *text)
{
    union socket_address parsed;
    struct address *refused = reallocarray(options->refused, options->refused_count + 1, sizeof *refused);

    options->refused = refused ? refused : options->refused;
    if (!refused || !text || !socket_address_parse(text, 0, &parsed) ||
        !socket_address_ip(&parsed.any, &refused[options->refused_count]))
        return false;
    options->refused_count++;
    return true;
}

static bool read_refused_lines(FILE *file, const char *path, struct options *options, struct error *error)
{
    char line[256];

    for (unsigned number = 1; fgets(line, sizeof line, file); number++) {
        struct slice rest = slice_trim(slice_without_bom(slice_of(line)));
        bool is_one_line = (strchr(line, '\n') || feof(file)) && !slice_has(rest, '\r');
        struct slice text = slice_trim(slice_cut(&rest, '#'));
        char address[sizeof line];

        snprintf(address, sizeof address, "%.*s", SLICE_ARGS(text));
        if (number > REFUSED_MAX || !is_one_line || (address[0] && !options_add_refused(options, address))) {
            return error_add(
                error,
                "%s:%u: write one IP address on each line, in at most %d short lines of UTF-8 that end "
                "in LF or CRLF",
                path, number, REFUSED_MAX);
        }
    }
    if (options->refused_count == 0 && !ferror(file))
        error_add(error, "%s has no address: write one on each line", path);
    return options->refused_count > 0 && !ferror(file);
}

static bool read_refused(const char *path, struct options *options, struct error *error)
{
    FILE *file = fopen(path, "re");
    bool is_read = file && read_refused_lines(file, path, options, error);

    if (!file || ferror(file))
        error_add(error, "cannot read \"%s\": %s", path, strerror(errno));
    if (file)
        fclose(file);
    return is_read;
}

/* An image has its defaults in variables, which a flag can override and a health check can see. */
static const char *or_variable(const char *given, const char *name)
{
    const char *value = given ? given : getenv(name);

    return given || (value && value[0]) ? value : NULL;
}

static bool read_pod_settings(struct options *options, struct error *error)
{
    for (struct slice rest = pod_node_addresses(); rest.length > 0;) {
        if (!options_add_refused(options, arena_copy(slice_cut(&rest, ','))))
            return error_add(error, POD_NODE_ADDRESSES " must hold IP addresses");
    }
    pod_policy_has_changed(); /* from here on */
    options->base = pod_base_policy();
    options->has_dns = true;
    return pod_read_identity(&options->identity, error) &&
           pod_pin_resolver(&options->dns, &options->search_domains, error) &&
           (options->gateway || pod_read_gateway(&options->gateway, error));
}

enum flags_result options_parse(int argc, char **argv, struct options *options)
{
    const char *listen = NULL;
    const char *dns = NULL;
    const char *metrics = NULL;
    const char *id = NULL;
    const char *gateway = NULL;
    const char *token_file = NULL;
    const char *refuse_from = NULL;
    const struct flag flags[] = {
        {"listen", .value = &listen},
        {"audit", .value = &options->audit_path},
        {"ca-output", .value = &options->ca_output},
        {"sandbox-id", .value = &id},
        {"channel", .is_set = &options->has_channel},
        {"dns", .value = &dns},
        {"gateway", .value = &gateway},
        {"token-file", .value = &token_file},
        {"metrics", .value = &metrics},
        {"health", .is_set = &options->checks_health},
        {"refuse-from", .value = &refuse_from},
        {"inside", .is_set = &options->has_inside},
        {"await-probe", .is_set = &options->awaits_probe},
        {"pod", .is_set = &options->is_in_pod},
        {0},
    };
    char help[sizeof help_format + 64];

    *options = (struct options){0};
    snprintf(help, sizeof help, help_format, message_program(), message_program());
    struct key_flags all = key_flags_add(flags, help, GROUP_POLICY, &options->source);
    enum flags_result result = flags_parse(argc, argv, all.flags, all.help, NULL);
    if (result != FLAGS_RUN)
        return result;
    if (options->has_channel && argc > 2) {
        message("--channel takes everything from standard input: give no other flag");
        return FLAGS_WRONG;
    }
    if (!options->has_channel) {
        listen = or_variable(listen, "POSTERN_LISTEN");
        metrics = or_variable(metrics, "POSTERN_METRICS");
    }
    if (options->checks_health && !metrics) {
        message("--health needs the address of the sidecar's --metrics");
        return FLAGS_WRONG;
    }
    id = id ? id : "default";
    snprintf(options->identity.sandbox, sizeof options->identity.sandbox, "%s", id);
    options->identity.instance = random_id();
    if (options->audit_path && slice_equals(slice_of(options->audit_path), "-"))
        options->audit_path = NULL;

    struct error error = {0};
    bool is_right = tcp_listen_parse("--listen", listen, DEFAULT_PORT, &options->listen, &error);
    is_right = parse_metrics(metrics, options, &error) && is_right;
    is_right = (!refuse_from || read_refused(refuse_from, options, &error)) && is_right;
    is_right = parse_dns(dns, options, &error) && is_right;
    is_right = check_sandbox_id(slice_of(id), &error) && is_right;
    is_right = parse_gateway(gateway, token_file, options, &error) && is_right;
    if (options->is_in_pod && !options->checks_health)
        is_right = read_pod_settings(options, &error) && is_right;
    message_error(&error);
    return is_right ? FLAGS_RUN : FLAGS_WRONG;
}

bool options_fetch_base(struct options *options, struct error *error)
{
    return !options->gateway || !gateway_endpoint_has_team_token(options->gateway) ||
           base_fetch(options->gateway, options->has_dns ? &options->dns : NULL, &options->base, error);
}

bool options_load_policy(const struct options *options, struct policy *policy, struct error *error)
{
    struct policy_source source = options->is_in_pod ? pod_policy_source() : options->source;

    if (policy_source_is_empty(&source))
        return error_add(error, "there is no policy: give --config FILE or --allow NAME, or see %s --help",
                         message_program());
    if (!policy_source_load(&source, &(struct configuration){.policy = policy}, error))
        return false;
    if (policy->mode == POLICY_OPEN) {
        error_add(error, "mode: open means a network without a sidecar, so there is nothing to enforce: "
                         "use mode: allowlist or isolated");
    } else if (policy->inside.host_ports.count > 0) {
        error_add(error, "host_ports needs a sandbox from `postern run` or `postern up`: a sidecar that runs "
                         "alone has no way to the host's loopback");
    } else if (base_policy_apply_own(policy, NULL, error) &&
               base_policy_apply(options->base.name, options->base.text, policy, NULL, error) &&
               (!options->is_in_pod || pod_choose_placeholders(&policy->secrets, error)) &&
               (!options->gateway || gateway_endpoint_shield(options->gateway, policy, error))) {
        policy_warnings_tell(policy);
        return true;
    }
    keys_free_policy(policy);
    return false;
}

void options_free(struct options *options)
{
    free(options->refused);
    free(options->gateway);
    json_decref(options->tls_setup);
}
