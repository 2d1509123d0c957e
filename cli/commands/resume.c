#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "program/message.h"
#include "sandbox/control/control_client.h"

#include <string.h>

static const char help[] =
    "NAME\n"
    "\n"
    "Lets a frozen sandbox continue, and resets its count of violations. First look at what it did, with\n"
    "`postern audit --denied --sandbox NAME`. To end the sandbox instead, use `postern down NAME`.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern resume job-7\n"
    "\n"
    "Exit status: 0 the sandbox runs, 1 it could not be resumed, 2 a mistake in the arguments.\n";

static bool resume(const struct sandbox_state *state, struct error *error)
{
    enum sandbox_status status = state_status(state);

    if (status != SANDBOX_FROZEN) {
        message("%s is %s, and not frozen", state->name, state_status_word(status));
        return status == SANDBOX_RUNNING;
    }
    json_t *answer = control_client_call(state, CONTROL_RESUME, NULL, -1, error);
    if (!answer)
        return false;
    json_decref(answer);
    message("%s is resumed", state->name);
    return true;
}

int command_resume(int argc, char **argv, struct error *error)
{
    struct string_list names = {0};
    enum flags_result parsed = flags_parse(argc, argv, (const struct flag[]){{0}}, help, &names);

    if (parsed != FLAGS_RUN || !sandboxes_check_one_name(names, error))
        return flags_exit_status(parsed);
    const struct sandbox_state *state = sandboxes_find(names.items[0], error);
    return state && resume(state, error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
