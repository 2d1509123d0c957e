#include "approval/client/login.h"

#include <stdlib.h>

#include "cli/approvals/gateway_client.h"
#include "cli/commands.h"
#include "program/flags.h"
#include "program/message.h"
#include "system/state_folder.h"

static const char help[] = "[URL --token-file FILE | --forget]\n"
                           "\n"
                           "Chooses a team's gateway for all your new sandboxes and commands, and keeps a "
                           "copy of your token. Alone,\n"
                           "it says who you are there. POSTERN_GATEWAY and POSTERN_TOKEN_FILE win over it, "
                           "and --gateway over those.\n"
                           "\n"
                           "  --token-file FILE  your token, from `postern user add`\n"
                           "  --forget           go back to your own gateway\n"
                           "  --help, --version\n"
                           "\n"
                           "Examples:\n"
                           "  postern login https://approvals.example.org --token-file ci.token\n"
                           "\n"
                           "Exit status: 0 done, 1 failed, 2 a mistake in the arguments.\n";

static bool introduce(const struct gateway_endpoint *gateway, struct error *error)
{
    json_t *about = gateway_client_call(gateway, "GET", "/v1/gateway", NULL, error);

    if (!about)
        return false;
    if (json_text(about, "user")[0])
        message("you are %s (%s) at %s", json_text(about, "user"),
                string_list_join(json_to_strings(json_object_get(about, "roles")), ", "), gateway->url);
    if (json_is_true(json_object_get(about, "has_base_policy")))
        message("its base policy binds your sandboxes");
    if (!gateway->has_tls && !gateway->is_unix &&
        !(gateway->has_address && socket_address_is_loopback(&gateway->address)))
        message("warning: over http, your token crosses the network in the clear");
    json_decref(about);
    return true;
}

int command_login(int argc, char **argv, struct error *error)
{
    struct string_list urls = {0};
    const char *token_file = NULL;
    bool forgets = false;
    const struct flag flags[] = {{"token-file", .value = &token_file}, {"forget", .is_set = &forgets}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &urls);
    const char *url = urls.count > 0 ? urls.items[0] : NULL;
    struct gateway_endpoint gateway;

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (urls.count > 1 || !url != !token_file || (forgets && url)) {
        error_add(error, "write postern login URL --token-file FILE, or postern login --forget");
        return EXIT_USAGE;
    }
    if (!state_folder_open(error))
        return EXIT_FAILURE;
    if (forgets) {
        message(login_forget() ? "new sandboxes use your own gateway again" : "there was no login");
        return EXIT_SUCCESS;
    }
    if (!login_fill(&url, &token_file, error) ||
        (url && !gateway_endpoint_parse(&gateway, url, token_file, error)))
        return EXIT_USAGE;
    if (!url)
        error_add(error, "there is no login, so your sandboxes use your own gateway");
    return url && introduce(&gateway, error) && (urls.count == 0 || login_save(&gateway, error))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
