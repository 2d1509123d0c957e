#include "launcher/gateway_setup.h"

#include <unistd.h>

#include "approval/client/gateway_call.h"
#include "approval/client/local_gateway.h"
#include "base/notice.h"
#include "sandbox/control/control_client.h"
#include "sandbox/terminal/console.h"

/* The sandbox of a `run` would be gone before anyone could retry. */
#define WAIT_ON_A_TERMINAL 60

/* A gateway that is down may come back, but a wrong token stays wrong. */
static bool check_named_gateway(const struct gateway_endpoint *gateway, struct error *error)
{
    struct gateway_call_result result =
        gateway_call_and_wait(gateway, (struct gateway_call_plan){"GET", "/v1/gateway"});

    json_decref(result.body);
    if (result.status == 401 || result.status == 403)
        return error_add(error, "the gateway at %s refuses: %s", gateway->url, result.failure);
    if (result.failure[0])
        notice("warning: the gateway at %s fails: %s", gateway->url, result.failure);
    return true;
}

/* A sandbox can start without it. */
static bool start_own_gateway(bool shares_the_screen)
{
    struct gateway_endpoint own;
    struct error error = {0};

    if (local_gateway_start((struct string_list){0}, &own, &error)) {
        if (shares_the_screen) /* the link has the operator's token */
            notice("press " CONSOLE_KEY_NAME " to decide on unlisted names");
        else
            notice("decide on unlisted names at %s", local_gateway_link(&own));
        return true;
    }
    notice("%s", error_cause(&error).text);
    notice("unlisted names are refused without a question");
    error_clear(&error);
    return false;
}

bool gateway_setup_attach(struct spec *spec, struct error *error)
{
    bool has_terminal = isatty(STDERR_FILENO);

    if (!policy_prompts(&spec->policy))
        return true;
    if (spec->gateway && !check_named_gateway(spec->gateway, error))
        return false;
    spec->asks =
        spec->gateway || (has_terminal ? start_own_gateway(spec->is_for_one_command && console_is_available())
                                       : local_gateway_runs());
    if (has_terminal && spec->asks && spec->is_for_one_command && !spec->has_own_wait)
        spec->policy.approval_wait = WAIT_ON_A_TERMINAL;
    return true;
}

void gateway_setup_announce(void)
{
    struct string_list names = state_names();

    for (size_t i = 0; i < names.count; i++) {
        struct sandbox_state *state;
        struct error error = {0};

        if (!state_load(names.items[i], &state, &error))
            notice("%s", error_cause(&error).text);
        else if (state)
            control_client_tell(state, CONTROL_GATEWAY_STARTED);
        error_clear(&error);
    }
}
