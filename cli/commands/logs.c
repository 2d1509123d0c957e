#include "cli/approvals/menu.h"
#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "init/protocol.h"
#include "launcher/backends.h"

static const char help[] =
    "NAME [--follow]\n"
    "\n"
    "Prints the output of the command that `postern up NAME -- COMMAND` has started. It needs `tail` in the\n"
    "sandbox. For what the sandbox has tried to reach, see `postern audit`.\n"
    "\n"
    "  --follow  go on printing, until Ctrl-C\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern logs job-7 --follow\n"
    "\n"
    "Exit status: 0 done, 1 there is no such sandbox or command, 2 a mistake in the arguments.\n";

int command_logs(int argc, char **argv, struct error *error)
{
    struct string_list names = {0};
    bool follows = false;
    const struct flag flags[] = {{"follow", .is_set = &follows}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &names);
    struct execution execution = {.menu = menu_show};

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!sandboxes_check_one_name(names, error))
        return EXIT_USAGE;
    const struct sandbox_state *state = sandboxes_find_open(names.items[0], error);
    const struct backend *backend = state ? backends_for_state(state, error) : NULL;
    if (backend && !state->has_background_command)
        error_add(error, "%s was started without a command. For its decisions: postern audit --sandbox %s",
                  state->name, state->name);
    if (!backend || error_is_set(error))
        return EXIT_FAILURE;
    STRING_LIST_ADD(&execution.command, "tail", "-c", "+1", follows ? "-f" : "--", BACKGROUND_LOG);
    int status = execution_run(&execution, state, backend->execute, error);
    return status == EXIT_SUCCESS || status > EXIT_SIGNAL_BASE ? EXIT_SUCCESS : EXIT_FAILURE;
}
