#include "cli/commands.h"
#include "cli/output.h"
#include "cli/sandboxes.h"
#include "init/protocol.h"
#include "launcher/adoption.h"
#include "launcher/gateway_setup.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "sandbox/files/workspace.h"

#include <string.h>

static const char help[] =
    "NAME [OPTIONS] [-- COMMAND...]\n"
    "\n"
    "Starts a sandbox that runs until `postern down NAME`. If a sandbox with that name and the same\n"
    "settings is running, nothing changes. COMMAND, or else the image's command, starts in the\n"
    "background and writes to " BACKGROUND_LOG ". Without --workspace, Postern makes a new\n"
    "workspace, which stays after `down`.\n"
    "\n" KEY_FLAGS_HELP
    "  --replace              if the running sandbox has other settings, end it and start a new one\n"
    "  --json                 print the sandbox as `ls --json` does\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern up job-7 --allow pypi.org --workspace ./job-7\n"
    "  postern up web --image python:3.12 --publish 8000 -- python3 -m http.server 8000\n"
    "\n"
    "Exit status: 0 the sandbox runs, 1 it could not start, 2 a mistake in the arguments or the policy.\n";

static void announce(const struct sandbox_state *state, const char *how)
{
    message("%s is %s. Use it with: postern exec %s -- COMMAND", state->name, how, state->name);
    if (workspace_is_private(state->workspace))
        message("its workspace is %s", state->workspace);
    if (state->has_background_command)
        message("its command's output, and any failure to start it, is in " BACKGROUND_LOG " inside");
    launcher_notice_published(state);
}

static bool up(struct spec *spec, struct adoption_rules rules, bool as_json, struct error *error)
{
    struct launch launch;

    if (!gateway_setup_attach(spec, error) || !launcher_prepare(&launch, spec, error))
        return false;
    enum adoption_result result = adoption_adopt_or_start(&launch, rules, error);
    if (result == ADOPTION_FAILED)
        return false;

    if (as_json) {
        json_t *list = json_pack("[o]", state_public_json(launch.state));
        output_json(list);
        json_decref(list);
    } else {
        announce(launch.state, result == ADOPTION_ADOPTED ? "already up" : "up");
    }
    return true;
}

int command_up(int argc, char **argv, struct error *error)
{
    struct spec_request request = {.purpose = SPEC_DETACHED};
    struct adoption_rules rules = {0};
    bool as_json = false;
    const struct flag flags[] = {
        {"replace", .is_set = &rules.may_replace}, {"json", .is_set = &as_json}, {0}};
    struct key_flags all = key_flags_add(flags, help, GROUP_LOG, &request.source);
    enum flags_result parsed =
        sandboxes_parse(argc, argv, all.flags, all.help, &request.name, &request.background_command, error);
    struct spec spec;

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    int status = sandboxes_build_spec(&request, &spec, error);
    if (status == EXIT_SUCCESS && !up(&spec, rules, as_json, error))
        status = EXIT_FAILURE;
    spec_builder_free(&spec);
    return status;
}
