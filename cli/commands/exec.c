#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "init/protocol.h"
#include "program/message.h"
#include "sandbox/environment.h"
#include "sandbox/state.h"
#include "sandbox/summary.h"

#include <string.h>

static const char help[] =
    "NAME [OPTIONS] -- COMMAND...\n"
    "\n"
    "Runs a command in a sandbox that `postern up` has started. Afterwards it lists the sandbox's "
    "connections\n"
    "that were refused or failed meanwhile.\n"
    "\n"
    "  --env NAME[=VALUE]  set a variable for this command, or pass on yours; may be repeated\n"
    "  --timeout TIME      end it and all that it has started after this long, like 90 or 15m; 0 for never\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern exec job-7 -- pip download requests\n"
    "\n" SANDBOXES_COMMAND_STATUS_HELP;

static int execute(const json_t *record, struct execution *execution)
{
    if (!sandboxes_check_open(record))
        return EXIT_POSTERN_FAILED;
    if (strcmp(state_status(record), "cut off") == 0)
        message("%s is cut off, as its sidecar has stopped: `postern up --replace` starts it afresh",
                json_text(record, "name"));
    struct log_tail tail = log_tail_open(record);
    int result = execution_run(execution, record, sandboxes_backend_of_record(record));

    summary_print(record, &tail, true);
    return result;
}

static bool read_timeout(const char *text, uint32_t *seconds)
{
    struct problems *problems = arena_alloc(sizeof *problems);
    struct settings settings = {0};

    settings_read_flag("--timeout", "timeout", text, &settings, problems);
    if (problems->count > 0)
        message("%s", problems->kept[0].text);
    *seconds = settings.command_timeout;
    return problems->count == 0;
}

int command_exec(int argc, char **argv)
{
    struct string_list named = {0};
    const char *timeout = NULL;
    const struct flag flags[] = {{"env", .list = &named}, {"timeout", .value = &timeout}, {0}};
    struct execution execution = {0};
    const char *name;
    enum flags_result parsed = sandboxes_parse(argc, argv, flags, help, &name, &execution.command);
    bool is_right = parsed == FLAGS_RUN && (!timeout || read_timeout(timeout, &execution.timeout));

    for (size_t i = 0; is_right && i < named.count; i++)
        is_right = environment_add_named(&execution.variables, named.items[i]);
    if (is_right && execution.command.count == 0)
        message("the command is missing: write postern exec NAME -- COMMAND...");
    json_t *record = is_right && execution.command.count > 0 && state_open() ? sandboxes_load(name) : NULL;
    if (!record)
        return parsed == FLAGS_ANSWERED ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;

    if (!timeout)
        execution.timeout = (uint32_t)json_number_at(record, "timeout");
    int status = execute(record, &execution);
    json_decref(record);
    return status;
}
