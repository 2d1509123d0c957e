#include "cli/commands.h"
#include "launcher/launcher.h"
#include "program/flags.h"
#include "program/message.h"
#include "sandbox/files/workspace.h"
#include "sandbox/state.h"
#include "system/locks.h"
#include "system/state_folder.h"

#include <unistd.h>

static const char help[] =
    "NAME... [--discard]\n"
    "\n"
    "Ends a sandbox and all processes in it. Its audit log and its workspace stay.\n"
    "\n"
    "  --discard  also delete the workspace, if Postern made it\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern down job-7\n"
    "\n"
    "Exit status: 0 done, 1 a sandbox is unknown or could not be removed, 2 a mistake in the arguments.\n";

static bool down(const char *name, bool discards, struct error *error)
{
    int lock = state_check_name(name, "a sandbox's name", error) ? locks_take_name(name, error) : -1;

    if (lock < 0)
        return false;
    const struct sandbox_state *state = state_find(name, error);
    bool is_gone = state && launcher_remove(state, error);
    if (is_gone) {
        message("%s is down. Its audit log is %s", name, state->audit_path);
        if (discards)
            is_gone = workspace_discard(state->workspace, error);
        else
            workspace_keep(state->workspace);
    }
    close(lock);
    return is_gone;
}

int command_down(int argc, char **argv, struct error *error)
{
    struct string_list names = {0};
    bool discards = false;
    const struct flag flags[] = {{"discard", .is_set = &discards}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &names);
    bool are_gone = true;

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (names.count == 0) {
        error_add(error, "the sandbox's name is missing: `postern ls` lists them");
        return EXIT_USAGE;
    }
    if (!state_folder_open(error))
        return EXIT_FAILURE;
    for (size_t i = 0; i < names.count; i++) {
        are_gone &= down(names.items[i], discards, error);
        message_error(error);
    }
    return are_gone ? EXIT_SUCCESS : EXIT_FAILURE;
}
