#include "cli/commands.h"
#include "cli/output.h"
#include "cli/sandbox_options.h"
#include "cli/sandboxes.h"
#include "init/protocol.h"
#include "launcher/launcher.h"
#include "program/message.h"
#include "sandbox/files/workspace.h"
#include "sandbox/state.h"

#include <string.h>

static const char help[] =
    "NAME [OPTIONS] [-- COMMAND...]\n"
    "\n"
    "Starts a sandbox that lasts until `postern down NAME`. If one of that name runs already and is the same "
    "in\n"
    "every part, it is left as it is. COMMAND, or else the image's own, starts in the background, with its\n"
    "output in " BACKGROUND_LOG ". Without --workspace it gets a private one, which `down` keeps.\n"
    "\n" SANDBOX_OPTIONS_HELP "  --replace              if the running one differs, take it down first\n"
    "  --json                 print the sandbox as `ls --json` does\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern up job-7 --allow pypi.org --workspace ./job-7\n"
    "  postern up web --image python:3.12 --publish 8000 -- python3 -m http.server 8000\n"
    "\n"
    "Exit status: 0 it is up, 1 it is not, 2 a mistake in the arguments or the policy.\n";

struct arguments {
    bool may_replace;
    bool as_json;
};

static void announce(const json_t *record, const char *how, bool as_json)
{
    const char *name = json_text(record, "name");

    if (as_json) {
        json_t *list = json_pack("[o]", sandboxes_public_view(record));
        output_json(list);
        json_decref(list);
        return;
    }
    message("%s is %s. Use it with: postern exec %s -- COMMAND", name, how, name);
    if (workspace_is_private(json_text(record, "workspace")))
        message("its workspace is %s", json_text(record, "workspace"));
    if (json_object_get(json_object_get(record, "parts"), "command"))
        message("its command's output, and any failure to start it, is in " BACKGROUND_LOG " inside");
    sandboxes_tell_published(record);
}

static bool is_in_the_way(const struct spec *spec, const json_t *present)
{
    const char *status = state_status(present);

    if (strcmp(status, "dead") == 0 || strcmp(status, "stopping") == 0)
        return false;
    if (strcmp(json_text(present, "digest"), spec_digest(spec)) == 0) {
        message("%s is there, but %s", spec->identity.sandbox, status);
    } else {
        message("%s is running, and differs:", spec->identity.sandbox);
        spec_tell_differences(spec, present);
    }
    message("add --replace to take it down and start afresh");
    return true;
}

/* The name stays locked until this process ends, so two `up`s at once make one sandbox. */
static bool up(struct spec *spec, struct arguments arguments)
{
    const struct backend *backend = sandboxes_backend_of_spec(spec);
    json_t *present;
    struct launch launch;

    if (!gateway_client_attach(spec) || !launcher_prepare(spec, backend) ||
        state_lock_name(spec->identity.sandbox) < 0 ||
        !launcher_load_settled(spec->identity.sandbox, &present))
        return false;
    if (present && strcmp(state_status(present), "running") == 0 &&
        strcmp(json_text(present, "digest"), spec_digest(spec)) == 0) {
        announce(present, "already up", arguments.as_json);
        json_decref(present);
        return true;
    }
    bool is_free = !present || ((arguments.may_replace || !is_in_the_way(spec, present)) &&
                                launcher_remove(present, sandboxes_backend_of_record(present)));
    if (present && is_free && !arguments.as_json)
        message("the earlier %s is down", spec->identity.sandbox);
    if (present && is_free)
        sandboxes_leave_workspace(present, false);
    json_decref(present);
    if (!is_free || !launcher_start(spec, backend, &launch))
        return false;
    announce(launch.record, "up", arguments.as_json);
    json_decref(launch.record);
    return true;
}

int command_up(int argc, char **argv)
{
    struct sandbox_options options = {0};
    struct arguments arguments = {0};
    const struct flag flags[] = {SANDBOX_OPTIONS_FLAGS(&options),
                                 {"replace", .is_set = &arguments.may_replace},
                                 {"json", .is_set = &arguments.as_json},
                                 {0}};
    struct spec spec = {0};
    const char *name;
    enum flags_result parsed = sandboxes_parse(argc, argv, flags, help, &name, &spec.background_command);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && !state_open())
        status = EXIT_FAILURE;
    else if (parsed == FLAGS_RUN && sandbox_options_to_spec(&options, FOR_KEEPS, name, &spec))
        status = up(&spec, arguments) ? EXIT_SUCCESS : EXIT_FAILURE;
    spec_free(&spec);
    sandbox_options_free(&options);
    return status;
}
