#include "base/json.h"
#include "cli/commands.h"
#include "launcher/removal.h"
#include "program/flags.h"
#include "program/message.h"
#include "sandbox/control/control_client.h"
#include "sandbox/files/workspace.h"
#include "sandbox/state.h"
#include "system/locks.h"
#include "system/state_folder.h"

#include <unistd.h>

static const char help[] =
    "NAME... [--discard]\n"
    "       postern down --all [--discard]\n"
    "\n"
    "Ends a sandbox and all processes in it. Its audit log and its workspace stay.\n"
    "\n"
    "  --all      every sandbox of yours\n"
    "  --discard  also delete the workspace, if Postern made it\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern down job-7\n"
    "\n"
    "Exit status: 0 done, 1 a sandbox is unknown or could not be removed, 2 a mistake in the arguments.\n";

#define NAME_WAIT_SECONDS 10

/* The log may have moved a moment ago, which the supervisor knows before its state file does. */
static const char *current_log(const struct sandbox_state *state)
{
    json_t *answer =
        access(state->audit_path, F_OK) == 0 ? NULL : control_client_ask(state, CONTROL_STATE, 1000);
    const char *path =
        answer ? arena_string(json_text(json_object_get(answer, "state"), "audit")) : state->audit_path;

    json_decref(answer);
    return path;
}

/* An `up` that is stopped or stuck holds the name's lock, and must not keep its sandbox from being ended. */
static bool down(const char *name, bool discards, struct error *error)
{
    struct error lock_error = {0};
    struct sandbox_state *state;

    if (!state_check_name(name, "a sandbox's name", error))
        return false;
    int lock = locks_take_name(name, NAME_WAIT_SECONDS, &lock_error);
    error_clear(&lock_error);
    if (state_load(name, &state, error) && !state)
        error_add(error, "there is no sandbox named %s: `postern ls` lists them", name);
    const char *log = state ? current_log(state) : NULL;
    bool is_gone = state && removal_remove(state, error);
    if (is_gone) {
        message("%s is down. Its audit log is %s", name, log);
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
    bool takes_all = false;
    const struct flag flags[] = {{"all", .is_set = &takes_all}, {"discard", .is_set = &discards}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &names);
    bool are_gone = true;

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (takes_all == (names.count > 0)) {
        error_add(error, takes_all ? "give either names or --all"
                                   : "the sandbox's name is missing: `postern ls` lists them");
        return EXIT_USAGE;
    }
    if (!state_folder_open(error))
        return EXIT_FAILURE;
    names = takes_all ? state_names() : names;
    if (names.count == 0)
        message("there is no sandbox");
    for (size_t i = 0; i < names.count; i++) {
        are_gone &= down(names.items[i], discards, error);
        message_error(error);
    }
    return are_gone ? EXIT_SUCCESS : EXIT_FAILURE;
}
