#include "cli/approvals/gateway_client.h"

#include "approval/client/local_gateway.h"
#include "base/exit_status.h"
#include "system/state_folder.h"

#include <pwd.h>
#include <unistd.h>

int gateway_client_open(const struct gateway_choice *choice, struct gateway_endpoint *gateway,
                        struct error *error)
{
    if (choice->url || choice->token_file)
        return gateway_endpoint_parse(gateway, choice->url, choice->token_file, error) ? EXIT_SUCCESS
                                                                                       : EXIT_USAGE;
    return state_folder_open(error) && local_gateway_find(gateway, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}

json_t *gateway_client_call(const struct gateway_endpoint *gateway, const char *method, const char *route,
                            json_t *body, struct error *error)
{
    struct gateway_call_result result =
        gateway_call_and_wait(gateway, (struct gateway_call_plan){method, route, body});

    if (!result.failure[0])
        return result.body;
    if (result.status == 404 || result.status == 409)
        error_add(error, "%s", result.failure);
    else
        error_add(error, "the gateway at %s fails: %s", gateway->url, result.failure);
    json_decref(result.body);
    return NULL;
}

const char *gateway_client_user(void)
{
    const struct passwd *account = getpwuid(getuid());
    struct slice name = slice_of(account ? account->pw_name : "");

    if (name.length == 0 || slice_span(name, ASCII_ALPHANUMERICS "._-@") < name.length)
        return arena_format("uid %u (command line)", getuid());
    return arena_format("%.48s (command line)", name.data);
}
