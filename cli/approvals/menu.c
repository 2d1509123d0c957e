#include "cli/approvals/menu.h"

#include "approval/client/local_gateway.h"
#include "cli/approvals/requests.h"
#include "cli/approvals/watch.h"
#include "program/message.h"
#include "sandbox/terminal/console.h"

#include <unistd.h>

static char await_a_key(struct error *error)
{
    char line[256];

    message_error(error);
    ssize_t count = read(STDIN_FILENO, line, sizeof line);
    return (char)(count > 0 ? line[count - 1] : '\0');
}

enum execution_menu_result menu_show(const struct sandbox_state *state)
{
    struct requests_view view = {{state->gateway_url, state->token_path}, state->name};
    struct gateway_endpoint gateway;
    struct error error = {0};
    const char *route = requests_route("requests", &view, &error);
    char last_typed;

    message_set_program("Postern");
    message("the requests of %s. Answer with a letter and Enter.", state->name);
    message_from("  keys",
                 "Escape goes back; b shows the link for a browser; " CONSOLE_KEY_NAME " sends that key on");
    if (route && gateway_client_open(&view.gateway, &gateway, &error) == EXIT_SUCCESS)
        last_typed = watch_run((struct watch_plan){
            &gateway, route, true, state->gateway_url ? state->gateway_url : local_gateway_link(&gateway)});
    else
        last_typed = await_a_key(&error);
    return last_typed == (CONSOLE_KEY & 0x1f) ? EXECUTION_MENU_PASSES_KEY : EXECUTION_MENU_CLOSED;
}
