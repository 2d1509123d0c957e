#include "cli/commands.h"
#include "cli/one_command.h"
#include "cli/sandboxes.h"
#include "program/key_flags.h"

static const char help[] =
    "[OPTIONS] -- COMMAND...\n"
    "\n"
    "Runs one command in a new sandbox, whose only way out is the sidecar proxy. The workspace is the\n"
    "current folder, unless you name another. Afterwards, it lists the connections that were refused or\n"
    "failed. On a terminal, a name that is not allowed waits for you: press Ctrl-] to decide.\n"
    "\n" KEY_FLAGS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern run --allow pypi.org --allow files.pythonhosted.org -- pip download requests\n"
    "  postern run --image python:3.12 --config postern.yaml -- bash\n"
    "\n" SANDBOXES_COMMAND_STATUS_HELP;

int command_run(int argc, char **argv, struct error *error)
{
    struct spec_request request = {.purpose = SPEC_FOR_ONE_COMMAND};
    struct key_flags all =
        key_flags_add((const struct flag[]){{0}}, help, GROUP_ONE_COMMAND, &request.source);
    struct string_list command = {0};
    enum flags_result parsed = sandboxes_parse(argc, argv, all.flags, all.help, NULL, &command, error);
    int status = EXIT_POSTERN_FAILED;
    struct spec spec;

    if (parsed != FLAGS_RUN)
        return parsed == FLAGS_ANSWERED ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;
    one_command_mention_ignored_policy(&request.source);
    if (sandboxes_build_spec(&request, &spec, error) == EXIT_SUCCESS) {
        command = command.count > 0 ? command : spec.settings.command;
        if (command.count > 0)
            status = one_command_run(&spec, command, NULL, error);
        else
            error_add(error, "the command is missing: write postern run [OPTIONS] -- COMMAND...");
    }
    spec_builder_free(&spec);
    return status;
}
