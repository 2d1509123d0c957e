#include "cli/approvals/menu.h"
#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "cli/summary.h"
#include "launcher/backends.h"
#include "program/message.h"

#include <string.h>

static const char help[] =
    "NAME [OPTIONS] -- COMMAND...\n"
    "\n"
    "Runs a command in a sandbox that `postern up` has started. Afterwards, it lists the connections that\n"
    "were refused or failed while the command ran.\n"
    "\n"
    "  --env NAME[=VALUE]  set a variable for this command, or pass on your value; may be repeated\n"
    "  --timeout TIME      end the command and its children after this time, like 90 or 15m; 0 for never\n"
    "  --workdir DIR       start it in this folder of the sandbox\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern exec job-7 -- pip download requests\n"
    "\n" SANDBOXES_COMMAND_STATUS_HELP;

static int execute(const struct sandbox_state *state, struct execution *execution, struct error *error)
{
    const struct backend *backend = backends_for_state(state, error);

    if (!backend)
        return EXIT_POSTERN_FAILED;
    if (state->status == SANDBOX_CUT_OFF)
        message("%s is cut off, as its sidecar has stopped: `postern up --replace` starts it afresh",
                state->name);

    struct log_tail tail = log_tail_open(state->audit_path);
    int status = execution_run(execution, state, backend->execute, error);
    message_error(error);
    summary_print(state, &tail, true);
    return status;
}

int command_exec(int argc, char **argv, struct error *error)
{
    struct policy_source source = {0};
    struct execution execution = {.menu = menu_show};
    struct string_list *timeouts = policy_source_flag(&source, "timeout");
    const struct flag flags[] = {{"env", .list = policy_source_flag(&source, "env")},
                                 {"timeout", .list = timeouts, .is_single = true},
                                 {"workdir", .value = &execution.folder},
                                 {0}};

    struct settings settings = {0};
    const char *name;
    enum flags_result parsed = sandboxes_parse(argc, argv, flags, help, &name, &execution.command, error);

    if (parsed == FLAGS_ANSWERED)
        return EXIT_SUCCESS;
    if (parsed != FLAGS_RUN || !policy_source_load_flags(&source, &settings, error))
        return EXIT_POSTERN_FAILED;
    if (execution.command.count == 0) {
        error_add(error, "the command is missing: write postern exec NAME -- COMMAND...");
        return EXIT_POSTERN_FAILED;
    }
    const struct sandbox_state *state = sandboxes_find_open(name, error);
    if (!state)
        return EXIT_POSTERN_FAILED;
    execution.variables = settings.environment;
    execution.timeout = timeouts->count > 0 ? settings.command_timeout : state->command_timeout;
    return execute(state, &execution, error);
}
