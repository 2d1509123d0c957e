#include "approval/gateway/gateway.h"
#include "cli/commands.h"
#include "common/message.h"
#include "common/process.h"
#include "common/tcp_listen.h"
#include "sandbox/gateway_home.h"
#include "sandbox/log_store.h"
#include "sandbox/state.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PORT 7070

static const char help[] =
    "[--listen ADDR] [--host NAME]... [--detach | --stop]\n"
    "\n"
    "Runs the gateway, which shows a card for each name that your sandboxes ask for, and keeps your "
    "decisions.\n"
    "One serves all of your sandboxes, and `postern run` on a terminal starts it by itself.\n"
    "\n"
    "  --listen ADDR  where its page and API are (default: 127.0.0.1:7070, or a free port if that is taken)\n"
    "  --host NAME    also answer to this name, and not only to localhost and addresses; may be repeated\n"
    "  --detach       start it in the background unless it runs, by default as it last ran, and print its "
    "link\n"
    "  --stop         end the one that runs\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  xdg-open \"$(postern gateway --detach)\"\n"
    "  postern gateway --listen 127.0.0.1:8080 --host approvals.example.org\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 a mistake in the arguments.\n";

struct wishes {
    const char *listen;
    union socket_address address;
    struct flag_list names;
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
static int open_port(struct wishes *wishes)
{
    int fd = listen_at(&wishes->address);

    if (fd < 0 && errno == EADDRINUSE && !wishes->listen) {
        wishes->address.ipv4.sin_port = 0;
        fd = listen_at(&wishes->address);
    }
    if (fd < 0)
        message("cannot listen on %s: %s", socket_address_format(&wishes->address).text, strerror(errno));
    else if (!socket_address_is_loopback(&wishes->address))
        message("warning: it speaks plain HTTP, so tokens cross the network in the clear unless a proxy adds "
                "TLS");
    return fd;
}

static const char *url_of(const union socket_address *address)
{
    return socket_address_is_everywhere(address)
               ? keep_format("http://localhost:%u", ntohs(address->ipv4.sin_port))
               : keep_format("http://%s", socket_address_format(address).text);
}

static struct words flags_of(const struct wishes *wishes)
{
    struct words flags = {0};

    if (wishes->listen)
        WORDS_ADD(&flags, "--listen", wishes->listen);
    for (size_t i = 0; i < wishes->names.count; i++)
        WORDS_ADD(&flags, "--host", wishes->names.items[i]);
    return flags;
}

static bool serve(struct wishes *wishes)
{
    struct gateway_plan plan = {
        .names = wishes->names, .log_folder = log_store_folder(), .is_alive = state_is_alive};
    struct database database;
    struct remote own;
    sigset_t endings;

    /* They wait for the loop, which ends tidily. */
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    sigprocmask(SIG_BLOCK, &endings, NULL);
    umask(077);
    process_raise_descriptor_limit();
    if (!process_prepare() || chdir("/") != 0 || !gateway_home_claim(&own) ||
        !database_open(&database, gateway_home_file("gateway.db")))
        return false;
    plan.token = own.token.text;
    plan.tcp_fd = open_port(wishes);
    plan.unix_fd = plan.tcp_fd >= 0 ? gateway_home_listen(url_of(&wishes->address), flags_of(wishes)) : -1;
    if (plan.unix_fd >= 0) {
        if (isatty(STDERR_FILENO))
            message("its page is at %s", gateway_home_link(&own));
        else
            message("listening at %s. `postern gateway --detach` prints the link with the token",
                    url_of(&wishes->address));
        gateway_run(&plan, &database);
        gateway_home_leave();
    }
    database_close(&database);
    return plan.unix_fd >= 0;
}

static bool detach(const struct wishes *wishes)
{
    struct words flags = flags_of(wishes);
    struct remote remote;

    if (flags.count > 0 && gateway_home_find(&remote))
        message("warning: one runs already, and stays as it is: to change it, use --stop first");
    return gateway_home_start(flags, &remote) && puts(gateway_home_link(&remote)) >= 0;
}

static bool check(struct wishes *wishes)
{
    struct hostname name;

    if (wishes->stops && (wishes->detaches || wishes->listen || wishes->names.count)) {
        message("--stop takes no other flag");
        return false;
    }
    for (size_t i = 0; i < wishes->names.count; i++) {
        enum hostname_status status = hostname_parse_unicode(slice_of(wishes->names.items[i]), &name);
        if (status != HOSTNAME_VALID) {
            message("--host cannot be \"%s\", as %s: write a name without a port", wishes->names.items[i],
                    hostname_explain(status));
            return false;
        }
    }
    return tcp_listen_parse("--listen", wishes->listen, DEFAULT_PORT, &wishes->address);
}

static bool act(struct wishes *wishes)
{
    if (wishes->stops)
        return gateway_home_stop();
    return wishes->detaches ? detach(wishes) : serve(wishes);
}

int command_gateway(int argc, char **argv)
{
    struct wishes wishes = {0};
    const struct flag flags[] = {{"listen", .value = &wishes.listen},
                                 {"host", .list = &wishes.names},
                                 {"detach", .is_set = &wishes.detaches},
                                 {"stop", .is_set = &wishes.stops},
                                 {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && check(&wishes))
        status = state_open() && act(&wishes) ? EXIT_SUCCESS : EXIT_FAILURE;
    free(wishes.names.items);
    return status;
}
