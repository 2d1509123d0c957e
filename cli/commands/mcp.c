#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "mcp/server.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <unistd.h>

static const char help[] =
    "[NAME] [OPTIONS] [-- COMMAND...]\n"
    "\n"
    "Serves the Model Context Protocol on standard input and output. Its tools, run_bash_command, "
    "read_file,\n"
    "write_file and list_directory, share one sandbox, which starts on first use and ends with the client.\n"
    "If a sandbox called NAME runs already, and `up` would adopt it, they use that one and leave it "
    "running.\n"
    "\n" SANDBOX_OPTIONS_HELP "  --attach               only use a running NAME, and never start one\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern mcp --preset python --workspace ./project\n"
    "  postern mcp job-7 --config postern.yaml\n"
    "\n"
    "Exit status: 0 the client has left, 1 a failure, 2 a mistake in the arguments or the policy.\n";

static enum flags_result parse(int argc, char **argv, struct lodging *lodging)
{
    const struct flag flags[] = {
        SANDBOX_OPTIONS_FLAGS(&lodging->options), {"attach", .is_set = &lodging->only_attaches}, {0}};
    struct string_list names = {0};
    enum flags_result result =
        flags_parse(sandboxes_split(argc, argv, &lodging->service), argv, flags, help, &names);
    bool is_right = names.count == 1 || (names.count == 0 && !lodging->only_attaches);

    lodging->name = names.count > 0 ? names.items[0] : NULL;
    if (result != FLAGS_RUN)
        return result;
    if (!is_right)
        message("give %s sandbox's name, and put -- in front of a command",
                lodging->only_attaches ? "one" : "at most one");
    return is_right && (!lodging->name || state_check_name(lodging->name, "a sandbox's name")) ? FLAGS_RUN
                                                                                               : FLAGS_WRONG;
}

int command_mcp(int argc, char **argv)
{
    struct lodging lodging = {0};
    enum flags_result parsed = parse(argc, argv, &lodging);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && !state_open()) {
        status = EXIT_FAILURE;
    } else if (parsed == FLAGS_RUN && lodging_plan(&lodging)) {
        if (isatty(STDIN_FILENO))
            message("this speaks JSON-RPC, and is for an MCP client to start. Ctrl-D ends it");
        status = conversation_hold(&lodging) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    lodging_leave(&lodging);
    return status;
}
