#include "cli/approvals/gateway_client.h"

#include "approval/client/local_gateway.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <pwd.h>
#include <signal.h>
#include <unistd.h>

/* The sandbox of a `run` would be gone before anyone could retry. */
#define WAIT_ON_A_TERMINAL 60

int gateway_client_open(const struct gateway_choice *choice, struct gateway_endpoint *remote)
{
    if (choice->url || choice->token_file)
        return gateway_endpoint_parse(remote, choice->url, choice->token_file) ? EXIT_SUCCESS : EXIT_USAGE;
    if (!state_open())
        return EXIT_FAILURE;
    if (local_gateway_find(remote))
        return EXIT_SUCCESS;
    message("no gateway runs, so nobody is asked: `postern gateway --detach` starts one");
    return EXIT_FAILURE;
}

/* OpenSSL writes without MSG_NOSIGNAL. */
static struct gateway_call_result call(const struct gateway_endpoint *remote, struct gateway_call_plan plan)
{
    sighandler_t before = signal(SIGPIPE, SIG_IGN);
    struct gateway_call_result result = gateway_call_and_wait(remote, plan);

    signal(SIGPIPE, before);
    return result;
}

json_t *gateway_client_call(const struct gateway_endpoint *remote, const char *method, const char *route,
                            json_t *body)
{
    struct gateway_call_result result = call(remote, (struct gateway_call_plan){method, route, body});

    if (!result.failure[0])
        return result.body;
    if (result.status == 404 || result.status == 409)
        message("%s", result.failure);
    else
        message("the gateway at %s fails: %s", remote->url, result.failure);
    json_decref(result.body);
    return NULL;
}

const char *gateway_client_signature(void)
{
    const struct passwd *account = getpwuid(getuid());
    struct slice name = slice_of(account ? account->pw_name : "");

    if (name.length == 0 || slice_span(name, ASCII_ALPHANUMERICS "._-@") < name.length)
        return arena_format("uid %u (command line)", getuid());
    return arena_format("%.48s (command line)", name.data);
}

/* A gateway that is down may come back, but a wrong token stays wrong. */
static bool check_remote(const struct gateway_endpoint *remote)
{
    struct gateway_call_result result = call(remote, (struct gateway_call_plan){"GET", "/v1/gateway"});
    bool is_refused = result.status == 401 || result.status == 403;

    json_decref(result.body);
    if (result.failure[0])
        message("%sthe gateway at %s %s: %s", is_refused ? "" : "warning: ", remote->url,
                is_refused ? "refuses" : "fails", result.failure);
    return !is_refused;
}

bool gateway_client_attach(struct spec *spec)
{
    bool has_terminal = isatty(STDERR_FILENO);
    struct gateway_endpoint home;

    if (!policy_prompts(&spec->policy))
        return true;
    if (spec->gateway && !check_remote(spec->gateway))
        return false;
    spec->asks = spec->gateway || (has_terminal ? local_gateway_start((struct string_list){0}, &home)
                                                : local_gateway_find(&home));
    if (!has_terminal)
        return true;
    if (!spec->asks)
        message("unlisted names are refused without a question");
    else if (!spec->gateway)
        message("decide on unlisted names at %s", local_gateway_link(&home));
    if (spec->asks && spec->is_for_one_command && !spec->has_own_wait)
        spec->policy.approval_wait = WAIT_ON_A_TERMINAL;
    return true;
}
