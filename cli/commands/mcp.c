#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "mcp/server.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "sandbox/state.h"
#include "system/state_folder.h"

#include <unistd.h>

static const char help[] =
    "[NAME] [OPTIONS] [-- COMMAND...]\n"
    "\n"
    "Runs a Model Context Protocol server on standard input and output. Its tools are run_bash_command,\n"
    "read_file, write_file and list_directory. They share one sandbox, which starts at the first call and\n"
    "ends when the client leaves. If a sandbox called NAME is running with the same settings, the tools\n"
    "use that one, and it keeps running afterwards.\n"
    "\n" KEY_FLAGS_HELP "  --attach               only use a running sandbox NAME, and never start one\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern mcp --preset python --workspace ./project\n"
    "  postern mcp job-7 --config postern.yaml\n"
    "\n"
    "Exit status: 0 the client has left, 1 failed, 2 a mistake in the arguments or the policy.\n";

static bool take_name(struct string_list names, struct mcp_sandbox *sandbox, struct error *error)
{
    if (names.count > 1 || (names.count == 0 && sandbox->only_attaches))
        return error_add(error, "give %s sandbox's name, and put -- in front of a command",
                         sandbox->only_attaches ? "one" : "at most one");
    if (names.count == 0)
        return true;
    sandbox->request.name = names.items[0];
    return state_check_name(names.items[0], "a sandbox's name", error);
}

int command_mcp(int argc, char **argv, struct error *error)
{
    struct mcp_sandbox sandbox = {.request.purpose = SPEC_FOR_A_CLIENT};
    const struct flag flags[] = {{"attach", .is_set = &sandbox.only_attaches}, {0}};
    struct key_flags all = key_flags_add(flags, help, GROUP_LOG, &sandbox.request.source);
    int flag_count = sandboxes_split(argc, argv, &sandbox.request.background_command);
    struct string_list names = {0};
    enum flags_result parsed = flags_parse(flag_count, argv, all.flags, all.help, &names);
    int status = EXIT_USAGE;

    if (parsed != FLAGS_RUN || !take_name(names, &sandbox, error))
        return flags_exit_status(parsed);
    if (!state_folder_open(error))
        return EXIT_FAILURE;
    if (mcp_sandbox_plan(&sandbox, error)) {
        if (isatty(STDIN_FILENO))
            message("this speaks JSON-RPC, and is for an MCP client to start. Ctrl-D ends it");
        status = mcp_server_run(&sandbox) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    mcp_sandbox_leave(&sandbox);
    return status;
}
