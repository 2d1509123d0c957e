#include "cli/gateway/serve.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "approval/client/local_gateway.h"
#include "approval/gateway/gateway.h"
#include "cli/gateway/served_base.h"
#include "launcher/gateway_setup.h"
#include "net/tcp_listen.h"
#include "program/message.h"
#include "sandbox/log/log_store.h"
#include "system/locks.h"
#include "system/path.h"
#include "system/process.h"

#define PROXY_TOKEN_MIN 32

/* What the options point to. */
struct parts {
    struct server_tls tls;
    struct webhook webhook;
    struct gateway_token proxy_token;
    struct token_review_client kubernetes;
};

/* Leaves the address as it is bound. -1 with errno set. */
static int listen_at(union socket_address *address)
{
    int fd = tcp_listen_bind(address);

    return fd >= 0 && listen(fd, SOMAXCONN) == 0 &&
                   getsockname(fd, &address->any, &(socklen_t){sizeof *address}) == 0
               ? fd
               : -1;
}

/* The usual port may be another user's gateway's. Open pages then expect it where it last was. */
static int open_port(struct gateway_arguments *arguments, struct error *error)
{
    const char *last = strrchr(local_gateway_last_url(), ':');
    const uint16_t others[] = {last ? (uint16_t)strtoul(last + 1, NULL, 10) : 0, 0};
    int fd = listen_at(&arguments->address);
    bool may_move = fd < 0 && errno == EADDRINUSE && !arguments->listen;

    for (size_t i = 0; fd < 0 && may_move && i < COUNT_OF(others); i++) {
        arguments->address.ipv4.sin_port = htons(others[i]);
        fd = listen_at(&arguments->address);
    }
    if (fd < 0)
        error_add(error, "cannot listen on %s: %s", socket_address_format(&arguments->address).text,
                  strerror(errno));
    else if (!socket_address_is_loopback(&arguments->address) && !arguments->files[GATEWAY_FILE_CERTIFICATE])
        message("warning: it speaks plain HTTP, so tokens cross the network in the clear unless a proxy adds "
                "TLS, or you give --tls-cert");
    return fd;
}

static bool read_proxy_token(const char *path, struct gateway_token *token, struct error *error)
{
    return gateway_endpoint_read_token(path, token, error) &&
           (strlen(token->text) >= PROXY_TOKEN_MIN ||
            error_add(error, "the token in %s must have at least %d characters", path, PROXY_TOKEN_MIN));
}

static bool read_files(const char *const files[GATEWAY_FILE_COUNT], struct parts *parts,
                       struct gateway_options *options, struct error *error)
{
    parts->tls = (struct server_tls){files[GATEWAY_FILE_CERTIFICATE], files[GATEWAY_FILE_KEY]};
    options->tls = files[GATEWAY_FILE_CERTIFICATE] ? &parts->tls : NULL;
    options->webhook = files[GATEWAY_FILE_WEBHOOK] ? &parts->webhook : NULL;
    options->proxy_token = files[GATEWAY_FILE_PROXY_TOKEN] ? parts->proxy_token.text : NULL;
    options->read_base = files[GATEWAY_FILE_BASE_POLICY] ? served_base_read : NULL;
    return (!options->tls || server_tls_load(options->tls, error)) &&
           (!options->webhook || webhook_parse(options->webhook, files[GATEWAY_FILE_WEBHOOK], error)) &&
           (!options->proxy_token ||
            read_proxy_token(files[GATEWAY_FILE_PROXY_TOKEN], &parts->proxy_token, error)) &&
           (!options->read_base || served_base_open(files[GATEWAY_FILE_BASE_POLICY], error));
}

/* Without one, Activity is slower or says that it lacks something, and decisions still work. */
static const char *made_folder(const char *name)
{
    const char *path = local_gateway_file(name);

    if (!path_make_folder(path))
        message("warning: cannot make %s: %s", path, strerror(errno));
    return path;
}

static bool open_and_run(struct gateway_arguments *arguments, struct gateway_options options,
                         struct error *error)
{
    struct database database;
    struct gateway_endpoint own;

    if (!local_gateway_claim(&own, error) ||
        !database_open(&database, local_gateway_file("gateway.db"), error))
        return false;
    options.token = own.token.text;
    options.logs = (struct log_folders){log_store_folder(), made_folder("links"), made_folder("summaries"),
                                        made_folder("indexes")};
    options.tcp_fd = open_port(arguments, error);
    const char *url = gateway_arguments_url(arguments);

    options.unix_fd =
        options.tcp_fd >= 0 ? local_gateway_listen(url, gateway_arguments_to_flags(arguments), error) : -1;
    if (options.webhook)
        options.webhook->page_url = url;
    if (options.unix_fd >= 0) {
        gateway_setup_announce();
        if (isatty(STDERR_FILENO))
            message("its page is at %s", local_gateway_link(&own));
        else
            message("listening at %s. `postern gateway --detach` prints the link with the token", url);
        gateway_run(&options, &database);
        local_gateway_leave();
    }
    database_close(&database);
    return options.unix_fd >= 0;
}

bool serve_gateway(struct gateway_arguments *arguments, struct error *error)
{
    struct gateway_options options = {.names = gateway_arguments_names(arguments),
                                      .group_roles = arguments->groups,
                                      .is_alive = locks_is_alive};
    struct parts parts = {0};
    sigset_t signals;

    /* Blocked until the loop runs, which then shuts down cleanly. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    umask(077);
    process_raise_descriptor_limit();
    options.kubernetes = arguments->takes_pods ? &parts.kubernetes : NULL;
    bool has_run = process_prepare() && chdir("/") == 0 &&
                   (!options.kubernetes || token_review_open(options.kubernetes, error)) &&
                   read_files(arguments->files, &parts, &options, error) &&
                   open_and_run(arguments, options, error);

    server_tls_free(&parts.tls);
    served_base_close();
    return has_run;
}
