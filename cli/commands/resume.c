#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <string.h>

static const char help[] =
    "NAME\n"
    "\n"
    "Lets a frozen sandbox go on, and starts its count of violations again. First see what it did, with\n"
    "`postern audit --denied --sandbox NAME`. To stop it instead, use `postern down NAME`.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern resume job-7\n"
    "\n"
    "Exit status: 0 it runs, 1 it does not, 2 a mistake.\n";

static bool resume(const json_t *record)
{
    const char *name = json_text(record, "name");
    const char *status = state_status(record);

    if (strcmp(status, "frozen") != 0) {
        message("%s is %s, and not frozen", name, status);
        return strcmp(status, "running") == 0;
    }
    bool is_resumed = control_ask(record, CONTROL_RESUME, -1) == CONTROL_DONE;
    message(is_resumed ? "%s goes on" : "%s was not resumed: `postern ls` shows its status", name);
    return is_resumed;
}

int command_resume(int argc, char **argv)
{
    struct string_list names = {0};
    enum flags_result parsed = flags_parse(argc, argv, (const struct flag[]){{0}}, help, &names);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && names.count != 1) {
        message("give one sandbox's name: `postern ls` lists them");
    } else if (parsed == FLAGS_RUN && state_check_name(names.items[0], "a sandbox's name")) {
        json_t *record = state_open() ? sandboxes_load(names.items[0]) : NULL;
        status = record && resume(record) ? EXIT_SUCCESS : EXIT_FAILURE;
        json_decref(record);
    }
    return status;
}
