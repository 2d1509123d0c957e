#include "proxy/options.h"

#include "common/message.h"
#include "common/tcp_listen.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT_PORT 3128
#define DNS_PORT 53

static const char help_format[] =
    "[--config FILE] [--allow NAME]... [OPTIONS]\n"
    "\n"
    "Runs the sidecar: an HTTP proxy that lets through only the names that the policy allows, and only to\n"
    "public addresses. Every decision goes to the audit log. SIGTERM or Ctrl-C stops it, SIGHUP reloads\n"
    "the policy, and SIGUSR1 reopens the log.\n"
    "\n" POLICY_SOURCE_HELP
    "  --listen ADDR          where clients connect (default: 127.0.0.1:3128; port 0 picks one)\n"
    "  --audit FILE           append the audit log to FILE (default: standard output)\n"
    "  --sandbox-id ID        the sandbox's name in the log (default: default)\n"
    "  --dns ADDR             ask this name server, not those of /etc/resolv.conf\n"
    "  --metrics ADDR         serve /metrics and /healthz there, out of the sandbox's reach\n"
    "  --gateway URL          ask a person about unlisted names, through this gateway\n"
    "  --token-file FILE      with the token that `postern token NAME` has made for this sandbox\n"
    "  --channel              for the launcher: take the policy and orders from standard input\n"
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

static bool parse_dns(const char *text, struct options *options)
{
    options->has_dns = text != NULL;
    if (!text || socket_address_parse(text, DNS_PORT, &options->dns))
        return true;
    message("--dns cannot be \"%s\": write an IP address, like 192.0.2.53 or [2001:db8::53]:5353", text);
    return false;
}

/* The sandbox reaches the address of --listen, and so whatever else listens on it. */
static bool parse_metrics(const char *text, struct options *options)
{
    struct address addresses[2];

    options->has_metrics = text != NULL;
    if (!text || !tcp_listen_parse_fixed("--metrics", text, &options->metrics))
        return !text;
    if (socket_address_is_loopback(&options->metrics) ||
        (socket_address_ip(&options->metrics.any, &addresses[0]) &&
         socket_address_ip(&options->listen.any, &addresses[1]) &&
         memcmp(&addresses[0], &addresses[1], sizeof addresses[0]) != 0))
        return true;
    message("--metrics cannot have the address of --listen, which the sandbox reaches: use loopback, or an "
            "address on another network");
    return false;
}

static bool check_sandbox_id(struct slice id)
{
    if (id.length > 0 && id.length <= SANDBOX_ID_MAX &&
        slice_span(id, ASCII_ALPHANUMERICS "._-") == id.length)
        return true;
    message("--sandbox-id cannot be \"%.*s\": use 1 to 128 letters, digits, dots, hyphens and underscores",
            EXCERPT(id));
    return false;
}

static bool parse_gateway(const char *url, const char *token_file, struct options *options)
{
    if (!url && !token_file)
        return true;
    options->gateway = malloc(sizeof *options->gateway);
    if (!options->gateway)
        message("out of memory");
    return options->gateway && remote_parse(options->gateway, url, token_file);
}

enum flags_result options_parse(int argc, char **argv, struct options *options)
{
    const char *listen = NULL;
    const char *dns = NULL;
    const char *metrics = NULL;
    const char *id = NULL;
    const char *gateway = NULL;
    const char *token_file = NULL;
    const struct flag flags[] = {
        POLICY_SOURCE_FLAGS(&options->source),
        {"listen", .value = &listen},
        {"audit", .value = &options->audit_path},
        {"sandbox-id", .value = &id},
        {"channel", .is_set = &options->has_channel},
        {"dns", .value = &dns},
        {"gateway", .value = &gateway},
        {"token-file", .value = &token_file},
        {"metrics", .value = &metrics},
        {0},
    };
    char help[sizeof help_format + 64];

    *options = (struct options){0};
    snprintf(help, sizeof help, help_format, message_program(), message_program());
    enum flags_result result = flags_parse(argc, argv, flags, help, NULL);
    if (result != FLAGS_RUN)
        return result;
    if (options->has_channel && argc > 2) {
        message("--channel takes everything from standard input: give no other flag");
        return FLAGS_WRONG;
    }
    id = id ? id : "default";
    snprintf(options->identity.sandbox, sizeof options->identity.sandbox, "%s", id);
    options->identity.instance = random_id();
    if (options->audit_path && slice_equals(slice_of(options->audit_path), "-"))
        options->audit_path = NULL;

    bool is_right = tcp_listen_parse("--listen", listen, DEFAULT_PORT, &options->listen);
    is_right = parse_metrics(metrics, options) && is_right;
    is_right = parse_dns(dns, options) && is_right;
    is_right = check_sandbox_id(slice_of(id)) && is_right;
    is_right = parse_gateway(gateway, token_file, options) && is_right;
    return is_right ? FLAGS_RUN : FLAGS_WRONG;
}

bool options_load_policy(const struct options *options, struct policy *policy)
{
    if (policy_source_is_empty(&options->source)) {
        message("there is no policy: give --config FILE or --allow NAME, or see %s --help",
                message_program());
        return false;
    }
    if (!policy_source_load(&options->source, policy, &(struct policy_file_notes){0}))
        return false;
    if (policy->mode == POLICY_OPEN) {
        message("mode: open means a network without a sidecar, so there is nothing to enforce: "
                "use mode: allowlist or isolated");
    } else if (!options->gateway || remote_shield(options->gateway, policy)) {
        policy_source_warn(policy);
        return true;
    }
    policy_free(policy);
    return false;
}

void options_free(struct options *options)
{
    policy_source_free(&options->source);
    free(options->refused);
    free(options->gateway);
}
