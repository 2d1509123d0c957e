#include "approval/gateway/gateway.h"
#include "approval/client/local_gateway.h"
#include "cli/commands.h"
#include "launcher/gateway_setup.h"
#include "net/tcp_listen.h"
#include "program/flags.h"
#include "program/message.h"
#include "sandbox/log/log_store.h"
#include "system/locks.h"
#include "system/process.h"
#include "system/state_folder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "[--listen ADDR] [--host NAME]... [--detach | --stop]\n"
    "\n"
    "Runs the gateway. Its page shows a card for each name that your sandboxes ask for, and it stores\n"
    "your decisions. One gateway serves all your sandboxes. `postern run` on a terminal starts it for you.\n"
    "\n"
    "  --listen ADDR  the address of its page and API (default: 127.0.0.1:7070, or else a free port)\n"
    "  --host NAME    accept this host name, besides localhost and IP addresses; may be repeated\n"
    "  --detach       start it in the background if it is not running, and print its link. Without other\n"
    "                 flags, it uses those of its last start.\n"
    "  --stop         stop the running gateway\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  xdg-open \"$(postern gateway --detach)\"\n"
    "  postern gateway --listen 127.0.0.1:8080 --host approvals.example.org\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 a mistake in the arguments.\n";

struct arguments {
    const char *listen;
    union socket_address address;
    struct string_list names;
    bool detaches;
    bool stops;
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

/* The usual port may be another user's gateway's. */
static int open_port(struct arguments *arguments, struct error *error)
{
    int fd = listen_at(&arguments->address);

    if (fd < 0 && errno == EADDRINUSE && !arguments->listen) {
        arguments->address.ipv4.sin_port = 0;
        fd = listen_at(&arguments->address);
    }
    if (fd < 0)
        error_add(error, "cannot listen on %s: %s", socket_address_format(&arguments->address).text,
                  strerror(errno));
    else if (!socket_address_is_loopback(&arguments->address))
        message("warning: it speaks plain HTTP, so tokens cross the network in the clear unless a proxy adds "
                "TLS");
    return fd;
}

static const char *url_of(const union socket_address *address)
{
    return socket_address_is_everywhere(address)
               ? arena_format("http://localhost:%u", ntohs(address->ipv4.sin_port))
               : arena_format("http://%s", socket_address_format(address).text);
}

static struct string_list flags_of(const struct arguments *arguments)
{
    struct string_list flags = {0};

    if (arguments->listen)
        STRING_LIST_ADD(&flags, "--listen", arguments->listen);
    for (size_t i = 0; i < arguments->names.count; i++)
        STRING_LIST_ADD(&flags, "--host", arguments->names.items[i]);
    return flags;
}

static bool serve(struct arguments *arguments, struct error *error)
{
    struct gateway_options options = {
        .names = arguments->names, .log_folder = log_store_folder(), .is_alive = locks_is_alive};
    struct database database;
    struct gateway_endpoint own;
    sigset_t signals;

    /* Blocked until the loop runs, which then shuts down cleanly. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    umask(077);
    process_raise_descriptor_limit();
    if (!process_prepare() || chdir("/") != 0 || !local_gateway_claim(&own, error) ||
        !database_open(&database, local_gateway_file("gateway.db"), error))
        return false;
    options.token = own.token.text;
    options.tcp_fd = open_port(arguments, error);
    options.unix_fd = options.tcp_fd >= 0
                          ? local_gateway_listen(url_of(&arguments->address), flags_of(arguments), error)
                          : -1;
    if (options.unix_fd >= 0) {
        gateway_setup_announce();
        if (isatty(STDERR_FILENO))
            message("its page is at %s", local_gateway_link(&own));
        else
            message("listening at %s. `postern gateway --detach` prints the link with the token",
                    url_of(&arguments->address));
        gateway_run(&options, &database);
        local_gateway_leave();
    }
    database_close(&database);
    return options.unix_fd >= 0;
}

static bool detach(const struct arguments *arguments, struct error *error)
{
    struct string_list flags = flags_of(arguments);
    struct gateway_endpoint gateway;

    if (flags.count > 0 && local_gateway_runs())
        message("warning: one runs already, and stays as it is: to change it, use --stop first");
    return local_gateway_start(flags, &gateway, error) && puts(local_gateway_link(&gateway)) >= 0;
}

static bool check(struct arguments *arguments, struct error *error)
{
    struct hostname name;

    if (arguments->stops && (arguments->detaches || arguments->listen || arguments->names.count))
        return error_add(error, "--stop takes no other flag");
    for (size_t i = 0; i < arguments->names.count; i++) {
        enum hostname_status status = hostname_parse_unicode(slice_of(arguments->names.items[i]), &name);
        if (status != HOSTNAME_VALID)
            return error_add(error, "--host cannot be \"%s\", as %s: write a name without a port",
                             arguments->names.items[i], hostname_explain(status));
    }
    return tcp_listen_parse("--listen", arguments->listen, LOCAL_GATEWAY_USUAL_PORT, &arguments->address,
                            error);
}

static bool stop(struct error *error)
{
    if (!local_gateway_runs())
        message("none runs");
    else if (local_gateway_stop(error))
        message("it has stopped. Grants stay in force, and requests wait for its return");
    return !error_is_set(error);
}

static bool act(struct arguments *arguments, struct error *error)
{
    if (arguments->stops)
        return stop(error);
    return arguments->detaches ? detach(arguments, error) : serve(arguments, error);
}

int command_gateway(int argc, char **argv, struct error *error)
{
    struct arguments arguments = {0};
    const struct flag flags[] = {{"listen", .value = &arguments.listen},
                                 {"host", .list = &arguments.names},
                                 {"detach", .is_set = &arguments.detaches},
                                 {"stop", .is_set = &arguments.stops},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && check(&arguments, error))
        status = state_folder_open(error) && act(&arguments, error) ? EXIT_SUCCESS : EXIT_FAILURE;
    return status;
}
