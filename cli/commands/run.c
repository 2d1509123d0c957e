#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "cli/summary.h"
#include "launcher/gateway_setup.h"
#include "launcher/launcher.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "sandbox/secrets.h"

static const char help[] =
    "[OPTIONS] -- COMMAND...\n"
    "\n"
    "Runs one command in a new sandbox, whose only way out is the sidecar proxy. The workspace is the\n"
    "current folder, unless you name another. Afterwards, it lists the connections that were refused or\n"
    "failed. On a terminal, a name that is not allowed waits while you decide on a page in your browser.\n"
    "\n" KEY_FLAGS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern run --allow pypi.org --allow files.pythonhosted.org -- pip download requests\n"
    "  postern run --image python:3.12 --config postern.yaml -- bash\n"
    "\n" SANDBOXES_COMMAND_STATUS_HELP;

static int run(struct spec *spec, struct string_list command, struct error *error)
{
    struct execution execution = {.command = command, .timeout = spec->settings.command_timeout};
    struct launch launch;

    if (!secrets_check_absent(&spec->policy.secrets, command, "the command", error) ||
        !gateway_setup_attach(spec, error) || !launcher_prepare(&launch, spec, error) ||
        !launcher_start(&launch, error))
        return EXIT_POSTERN_FAILED;
    launcher_notice_published(launch.state);

    struct log_tail tail = log_tail_open(launch.state->audit_path);
    int status = execution_run(&execution, launch.state, launch.sandbox.backend->execute, error);
    message_error(error);
    launcher_finish(&launch);
    summary_print(launch.state, &tail, false);
    return status;
}

int command_run(int argc, char **argv, struct error *error)
{
    struct spec_request request = {.purpose = SPEC_FOR_ONE_COMMAND};
    struct key_flags all = key_flags_add((const struct flag[]){{0}}, help, GROUP_LOG, &request.source);
    struct string_list command = {0};
    enum flags_result parsed = sandboxes_parse(argc, argv, all.flags, all.help, NULL, &command, error);
    int status = EXIT_POSTERN_FAILED;
    struct spec spec;

    if (parsed != FLAGS_RUN)
        return parsed == FLAGS_ANSWERED ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;
    if (command.count == 0) {
        error_add(error, "the command is missing: write postern run [OPTIONS] -- COMMAND...");
        return EXIT_POSTERN_FAILED;
    }
    if (sandboxes_build_spec(&request, &spec, error) == EXIT_SUCCESS)
        status = run(&spec, command, error);
    spec_builder_free(&spec);
    return status;
}
