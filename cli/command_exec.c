#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "common/message.h"
#include "sandbox/control.h"
#include "sandbox/environment.h"
#include "sandbox/init/protocol.h"
#include "sandbox/launcher.h"
#include "sandbox/state.h"
#include "sandbox/summary.h"

#include <string.h>

static const char help[] =
    "NAME [--env NAME[=VALUE]]... -- COMMAND...\n"
    "\n"
    "Runs a command in a sandbox that `postern up` has started. Afterwards it lists the sandbox's "
    "connections\n"
    "that were refused or failed meanwhile.\n"
    "\n"
    "  --env NAME[=VALUE]  set a variable for this command, or pass on yours; may be repeated\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern exec job-7 -- pip download requests\n"
    "\n"
    "Exit status: the command's; 125 if Postern failed, 126 if the command cannot be run, 127 if it is "
    "missing.\n";

static int execute(const json_t *record, struct words command, struct words variables)
{
    const char *name = json_text(record, "name");
    const char *status = state_status(record);

    if (strcmp(status, "cut off") == 0) {
        message("%s is cut off, as its sidecar has stopped: `postern up --replace` starts it afresh", name);
    } else if (strcmp(status, "running") != 0) {
        const char *cause = json_text(record, "cause_of_end");
        message("%s is %s, and takes no command%s%s", name, status, cause[0] ? ": " : "", cause);
        return EXIT_POSTERN_FAILED;
    }
    struct log_tail tail = log_tail_open(record);
    int result = launcher_execute(record, sandboxes_backend_of_record(record), command, variables);

    control_ask(record, CONTROL_SYNC, -1);
    summary_print(record, &tail, true);
    return result;
}

int command_exec(int argc, char **argv)
{
    struct flag_list named = {0};
    const struct flag flags[] = {{"env", .list = &named}, {0}};
    struct words command = {0};
    struct words variables = {0};
    const char *name;
    enum flags_result parsed = sandboxes_parse(argc, argv, flags, help, &name, &command);
    bool is_right = parsed == FLAGS_RUN;

    for (size_t i = 0; is_right && i < named.count; i++)
        is_right = environment_add_named(&variables, named.items[i]);
    free(named.items);
    if (is_right && command.count == 0)
        message("the command is missing: write postern exec NAME -- COMMAND...");
    json_t *record = is_right && command.count > 0 && state_open() ? sandboxes_load(name) : NULL;
    if (!record)
        return parsed == FLAGS_ANSWERED ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;

    int status = execute(record, command, variables);
    json_decref(record);
    return status;
}
