#include "kubernetes/webhook.h"
#include "cli/commands.h"
#include "net/tcp_listen.h"
#include "program/flags.h"
#include "program/message.h"
#include "system/process.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_PORT 8443

static const char help[] =
    "--tls-cert FILE --tls-key FILE --proxy-image IMAGE [OPTIONS]\n"
    "\n"
    "Runs the admission webhook that does for each new pod what `postern inject` does. Postern's chart\n"
    "starts it. It reads the policies once, and does not start if one has a mistake.\n"
    "\n"
    "  --listen ADDR             default: 127.0.0.1:8443\n"
    "  --tls-cert FILE           serve TLS with this chain, in PEM. A renewed one is taken up.\n"
    "  --tls-key FILE            and with this key\n"
    "  --proxy-image IMAGE       the sidecar's image\n"
    "  --gateway URL             where sidecars ask about unlisted names\n"
    "  --gateway-authority FILE  the certificate by which they trust it\n"
    "  --base-policy FILE        put all pods under this base policy\n"
    "  --default-policy FILE     the policy of a pod that has no ConfigMap\n"
    "  --authorities FILE        more certificates for sidecars and workloads to trust\n"
    "  --cni                     leave the firewall to the CNI plugin\n"
    "  --metrics                 let the cluster read each sidecar's metrics\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern webhook --tls-cert tls.crt --tls-key tls.key --proxy-image postern-sidecar\n"
    "\n"
    "Exit status: 0 stopped cleanly, 1 failed, 2 a mistake in the arguments.\n";

static bool serve(struct webhook_options *options, const union socket_address *address, struct error *error)
{
    if (!process_prepare() || !webhook_read_settings(options, error) || !server_tls_load(options->tls, error))
        return false;
    options->listener = tcp_listen_bind(address);
    if (options->listener < 0 || listen(options->listener, SOMAXCONN) != 0)
        return error_add(error, "cannot listen on %s: %s", socket_address_format(address).text,
                         strerror(errno));
    message("listening on %s", socket_address_format(address).text);
    webhook_serve(options);
    return true;
}

int command_webhook(int argc, char **argv, struct error *error)
{
    struct server_tls tls = {0};
    struct webhook_options options = {.tls = &tls};
    union socket_address address;
    const char *listen = NULL;
    const struct flag flags[] = {
        {"listen", .value = &listen},
        {"tls-cert", .value = &tls.certificate_path},
        {"tls-key", .value = &tls.key_path},
        {"proxy-image", .value = &options.settings.image},
        {"gateway", .value = &options.settings.gateway_url},
        {"gateway-authority", .value = &options.gateway_authority_path},
        {"base-policy", .value = &options.base_policy_path},
        {"default-policy", .value = &options.default_policy_path},
        {"authorities", .value = &options.authorities_path},
        {"cni", .is_set = &options.settings.has_cni_plugin},
        {"metrics", .is_set = &options.settings.has_metrics},
        {0},
    };
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!tls.certificate_path || !tls.key_path || !options.settings.image)
        error_add(error, "it needs --tls-cert, --tls-key and --proxy-image");
    if (error_is_set(error) || !tcp_listen_parse("--listen", listen, DEFAULT_PORT, &address, error))
        return EXIT_USAGE;
    bool has_run = serve(&options, &address, error);

    server_tls_free(&tls);
    return has_run ? EXIT_SUCCESS : EXIT_FAILURE;
}
