#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "docker/sweep.h"
#include "launcher/launcher.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <unistd.h>

static const char help[] =
    "\n"
    "\n"
    "Removes what a crash or a reboot has left: dead sandboxes, and their containers, networks and volumes. "
    "It\n"
    "touches nothing that is live, still starting, or from another state folder. Logs, homes and\n"
    "workspaces stay.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern gc\n"
    "\n"
    "Exit status: 0 nothing is left, 1 something could not be removed, 2 a mistake.\n";

static bool collect(const char *name, size_t *removed)
{
    int lock = state_try_name(name);
    json_t *record = NULL;
    bool is_done = lock < 0 || state_load(name, &record);

    if (record && !state_is_alive(json_text(record, "instance"))) {
        is_done = launcher_remove(record, sandboxes_backend_of_record(record));
        if (is_done) {
            message("removed the dead sandbox %s", name);
            sandboxes_leave_workspace(record, false);
        }
        *removed += is_done;
    }
    json_decref(record);
    close(lock);
    return is_done;
}

/* An engine can finish making something after its launcher has died and been cleared away. */
static bool collect_strays(size_t *removed)
{
    size_t strays = 0;
    bool is_done = !sweep_has_owner() || (engine_find(NULL) && sweep_dead(&strays));

    if (strays > 0)
        message("removed %zu stray containers, networks and volumes", strays);
    *removed += strays;
    return is_done;
}

int command_gc(int argc, char **argv)
{
    enum flags_result parsed = flags_parse(argc, argv, (const struct flag[]){{0}}, help, NULL);

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!state_open())
        return EXIT_FAILURE;

    struct string_list names = state_names();
    size_t removed = 0;
    bool is_done = true;
    for (size_t i = 0; i < names.count; i++)
        is_done &= collect(names.items[i], &removed);
    is_done &= collect_strays(&removed);
    if (is_done && removed == 0)
        message("there is nothing to remove");
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
