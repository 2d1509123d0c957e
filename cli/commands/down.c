#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "launcher/launcher.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <unistd.h>

static const char help[] =
    "NAME... [--discard]\n"
    "\n"
    "Ends a sandbox and all that runs in it. Its audit log and its workspace stay.\n"
    "\n"
    "  --discard  also delete its workspace, if Postern made it\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern down job-7\n"
    "\n"
    "Exit status: 0 they are gone, 1 one was unknown or could not be removed, 2 a mistake.\n";

static bool down(const char *name, bool discards)
{
    int lock = state_check_name(name, "a sandbox's name") ? state_lock_name(name) : -1;
    json_t *record = lock >= 0 ? sandboxes_load(name) : NULL;
    bool is_gone = record && launcher_remove(record, sandboxes_backend_of_record(record));

    if (is_gone)
        message("%s is down. Its audit log is %s", name, json_text(record, "audit"));
    is_gone = is_gone && sandboxes_leave_workspace(record, discards);
    json_decref(record);
    close(lock);
    return is_gone;
}

int command_down(int argc, char **argv)
{
    struct string_list names = {0};
    bool discards = false;
    const struct flag flags[] = {{"discard", .is_set = &discards}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &names);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && names.count == 0) {
        message("the sandbox's name is missing: `postern ls` lists them");
    } else if (parsed == FLAGS_RUN) {
        bool is_open = state_open();
        bool are_gone = is_open;
        for (size_t i = 0; is_open && i < names.count; i++)
            are_gone &= down(names.items[i], discards);
        status = are_gone ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    return status;
}
