#include <stdio.h>
#include <stdlib.h>

#include "approval/client/local_gateway.h"
#include "approval/gateway/store/database.h"
#include "cli/commands.h"
#include "cli/gateway/serve.h"
#include "program/flags.h"
#include "program/message.h"
#include "system/state_folder.h"

static const char help[] =
    "[OPTIONS] [--detach] | --stop | --backup FILE\n"
    "\n"
    "Runs the gateway. Its page shows a card for each name that your sandboxes ask for, and it stores\n"
    "your decisions. One gateway serves all your sandboxes. `postern run` on a terminal starts it for you.\n"
    "\n"
    "  --listen ADDR            the address of its page and API (default: 127.0.0.1:7070, or else a free "
    "port)\n"
    "  --host NAME              accept this host name, besides localhost and IP addresses; may be repeated\n"
    "  --detach                 start it in the background if it is not running, and print its link. "
    "Without\n"
    "                           other flags, it uses those of its last start.\n"
    "  --stop                   stop the running gateway\n"
    "  --backup FILE            copy its database to a new file, also while it runs\n"
    "  --help, --version\n"
    "\n"
    "For a team (see also `postern user`):\n"
    "  --url URL                where people reach it, for links; its host is accepted\n"
    "  --tls-cert FILE          serve TLS with this chain, in PEM. A renewed one is taken up.\n"
    "  --tls-key FILE           and with this key\n"
    "  --base-policy FILE       put all its sandboxes under this base policy\n"
    "  --webhook-file FILE      announce new cards to the URL in FILE, such as Slack's\n"
    "  --proxy-token-file FILE  take names and groups from a sign-in proxy that shows this token\n"
    "  --group GROUP=ROLE       give that proxy's group a role; * is everyone; may be repeated\n"
    "  --kubernetes             in a pod: let other pods enrol with their projected tokens\n"
    "\n"
    "Examples:\n"
    "  xdg-open \"$(postern gateway --detach)\"\n"
    "  postern gateway --listen 127.0.0.1:8080 --host approvals.example.org\n"
    "\n"
    "Exit status: 0 done, 1 failed, 2 a mistake in the arguments.\n";

static bool detach(struct string_list flags, struct error *error)
{
    struct gateway_endpoint gateway;

    if (flags.count > 0 && local_gateway_runs())
        message("warning: one runs already, and stays as it is: to change it, use --stop first");
    return local_gateway_start(flags, &gateway, error) && puts(local_gateway_link(&gateway)) >= 0;
}

static bool stop(struct error *error)
{
    if (!local_gateway_runs())
        message("none runs");
    else if (local_gateway_stop(error))
        message("it has stopped. Grants stay in force, and requests wait for its return");
    return !error_is_set(error);
}

static bool back_up(const char *to, struct error *error)
{
    if (!database_back_up(local_gateway_file("gateway.db"), to, error))
        return false;
    message(
        "the database is copied to %s. To restore it, stop the gateway, remove %s*, and put the copy there",
        to, local_gateway_file("gateway.db"));
    return true;
}

int command_gateway(int argc, char **argv, struct error *error)
{
    struct gateway_arguments arguments = {0};
    const char *backup = NULL;
    bool detaches = false;
    bool stops = false;
    const struct flag flags[] = {
        {"listen", .value = &arguments.listen},
        {"host", .list = &arguments.names},
        {"url", .value = &arguments.url},
        {"tls-cert", .value = &arguments.files[GATEWAY_FILE_CERTIFICATE]},
        {"tls-key", .value = &arguments.files[GATEWAY_FILE_KEY]},
        {"proxy-token-file", .value = &arguments.files[GATEWAY_FILE_PROXY_TOKEN]},
        {"base-policy", .value = &arguments.files[GATEWAY_FILE_BASE_POLICY]},
        {"webhook-file", .value = &arguments.files[GATEWAY_FILE_WEBHOOK]},
        {"group", .list = &arguments.groups},
        {"kubernetes", .is_set = &arguments.takes_pods},
        {"detach", .is_set = &detaches},
        {"stop", .is_set = &stops},
        {"backup", .value = &backup},
        {0},
    };
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);

    if (parsed != FLAGS_RUN || !gateway_arguments_check(&arguments, error))
        return flags_exit_status(parsed);
    struct string_list given = gateway_arguments_to_flags(&arguments);

    if ((stops || backup) && (detaches || given.count > 0 || (stops && backup))) {
        error_add(error, "%s takes no other flag", stops ? "--stop" : "--backup");
        return EXIT_USAGE;
    }
    if (arguments.takes_pods && (detaches || stops || backup)) {
        error_add(error, "--kubernetes is for a gateway that runs in the foreground");
        return EXIT_USAGE;
    }
    if (!state_folder_open(error))
        return EXIT_FAILURE;
    const char *last_base = string_list_value(local_gateway_last_values(), "--base-policy");
    bool has_new_flags = !stops && !backup && (given.count > 0 || !detaches) && !local_gateway_runs();

    if (has_new_flags && last_base && !arguments.files[GATEWAY_FILE_BASE_POLICY])
        message("warning: its last start had the base policy %s. Without --base-policy, that binds nothing "
                "any more",
                last_base);
    if (stops || backup)
        return (stops ? stop(error) : back_up(backup, error)) ? EXIT_SUCCESS : EXIT_FAILURE;
    return (detaches ? detach(given, error) : serve_gateway(&arguments, error)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
