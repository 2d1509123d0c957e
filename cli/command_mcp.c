#include "cli/commands.h"
#include "cli/mcp/conversation.h"
#include "cli/sandbox_options.h"
#include "cli/sandboxes.h"
#include "common/message.h"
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
    "\n" SANDBOX_OPTIONS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern mcp --preset python --workspace ./project\n"
    "  postern mcp job-7 --config postern.yaml\n"
    "\n"
    "Exit status: 0 the client has left, 1 a failure, 2 a mistake in the arguments or the policy.\n";

static enum flags_result parse(int argc, char **argv, struct sandbox_options *options, const char **name,
                               struct words *service)
{
    const struct flag flags[] = {SANDBOX_OPTIONS_FLAGS(options), {0}};
    struct flag_list names = {0};
    enum flags_result result = flags_parse(sandboxes_split(argc, argv, service), argv, flags, help, &names);

    *name = names.count > 0 ? names.items[0] : NULL;
    if (result == FLAGS_RUN && names.count > 1)
        message("unexpected argument \"%s\": give at most one sandbox's name", names.items[1]);
    if (result == FLAGS_RUN && (names.count > 1 || (*name && !state_check_name(*name, "a sandbox's name"))))
        result = FLAGS_WRONG;
    free(names.items);
    return result;
}

int command_mcp(int argc, char **argv)
{
    struct sandbox_options options = {0};
    struct spec spec = {0};
    const char *name;
    enum flags_result parsed = parse(argc, argv, &options, &name, &spec.service);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && !state_open()) {
        status = EXIT_FAILURE;
    } else if (parsed == FLAGS_RUN && sandbox_options_to_spec(&options, FOR_A_CLIENT, name, &spec)) {
        if (isatty(STDIN_FILENO))
            message("this speaks JSON-RPC, and is for an MCP client to start. Ctrl-D ends it");
        status = conversation_hold(&spec) ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    spec_free(&spec);
    sandbox_options_free(&options);
    return status;
}
