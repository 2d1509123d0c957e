#include "cli/commands.h"
#include "docker/sweep.h"
#include "git/mirror.h"
#include "launcher/removal.h"
#include "program/flags.h"
#include "program/message.h"
#include "sandbox/files/workspace.h"
#include "sandbox/state.h"
#include "system/locks.h"
#include "system/state_folder.h"

#include <unistd.h>

static const char help[] =
    "[OPTIONS]\n"
    "\n"
    "Removes what a crash or a reboot has left: dead sandboxes, and their containers, networks and\n"
    "volumes. It does not touch a sandbox that is running, is starting, or belongs to another state\n"
    "folder. Logs, home folders and workspaces stay.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern gc\n"
    "\n"
    "Exit status: 0 done, 1 something could not be removed, 2 a mistake in the arguments.\n";

static bool collect(const char *name, size_t *removed, struct error *error)
{
    int lock = locks_try_name(name);
    struct sandbox_state *state;

    if (lock < 0)
        return true;
    bool is_done = state_load(name, &state, error);
    if (state && state_status(state) == SANDBOX_DEAD) {
        is_done = removal_remove(state, error);
        if (is_done) {
            message("removed the dead sandbox %s", name);
            workspace_keep(state->workspace);
            ++*removed;
        }
    }
    close(lock);
    return is_done;
}

/* An engine can finish making something after its launcher has died and been cleared away. */
static bool collect_strays(size_t *removed, struct error *error)
{
    struct engine engine;
    size_t strays = 0;
    bool is_done = !sweep_has_owner() || (engine_find(&engine, error) && sweep_dead(&engine, &strays, error));

    if (strays > 0)
        message("removed %zu stray containers, networks and volumes", strays);
    *removed += strays;
    return is_done;
}

int command_gc(int argc, char **argv, struct error *error)
{
    enum flags_result parsed = flags_parse(argc, argv, (const struct flag[]){{0}}, help, NULL);

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!state_folder_open(error))
        return EXIT_FAILURE;

    struct string_list names = state_names();
    size_t removed = 0;
    bool is_done = true;
    for (size_t i = 0; i < names.count; i++)
        is_done &= collect(names.items[i], &removed, error);
    is_done &= collect_strays(&removed, error);
    removed += git_mirror_recover();
    if (is_done && removed == 0)
        message("there is nothing to remove");
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
