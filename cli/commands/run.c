#include "cli/commands.h"
#include "cli/sandbox_options.h"
#include "cli/sandboxes.h"
#include "init/protocol.h"
#include "launcher/launcher.h"
#include "program/message.h"
#include "sandbox/state.h"
#include "sandbox/summary.h"

static const char help[] =
    "[OPTIONS] -- COMMAND...\n"
    "\n"
    "Runs one command in a fresh sandbox, whose only way out is the sidecar. The workspace is the working\n"
    "directory, unless you name another. Afterwards it lists the connections that were refused or failed.\n"
    "On a terminal, a name that is not on the allowlist waits for your decision, on a page whose link it "
    "prints.\n"
    "\n" SANDBOX_OPTIONS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern run --allow pypi.org --allow files.pythonhosted.org -- pip download requests\n"
    "  postern run --image python:3.12 --config postern.yaml -- bash\n"
    "\n" SANDBOXES_COMMAND_STATUS_HELP;

static int run(struct spec *spec, struct string_list command)
{
    const struct backend *backend = sandboxes_backend_of_spec(spec);
    struct launch launch;

    if (!gateway_client_attach(spec) || !launcher_prepare(spec, backend) ||
        !launcher_start(spec, backend, &launch))
        return EXIT_POSTERN_FAILED;
    sandboxes_tell_published(launch.record);
    struct log_tail tail = log_tail_open(launch.record);
    struct execution execution = {command, .timeout = spec->settings.command_timeout};
    int status = execution_run(&execution, launch.record, backend);

    launcher_finish(&launch);
    summary_print(launch.record, &tail, false);
    json_decref(launch.record);
    return status;
}

int command_run(int argc, char **argv)
{
    struct sandbox_options options = {0};
    const struct flag flags[] = {SANDBOX_OPTIONS_FLAGS(&options), {0}};
    struct string_list command = {0};
    struct spec spec = {0};
    enum flags_result parsed = sandboxes_parse(argc, argv, flags, help, NULL, &command);
    int status = parsed == FLAGS_ANSWERED ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;

    if (parsed == FLAGS_RUN && command.count == 0)
        message("the command is missing: write postern run [OPTIONS] -- COMMAND...");
    else if (parsed == FLAGS_RUN && state_open() &&
             sandbox_options_to_spec(&options, FOR_ONE_COMMAND, NULL, &spec))
        status = run(&spec, command);
    spec_free(&spec);
    sandbox_options_free(&options);
    return status;
}
