#include "cli/commands.h"
#include "cli/sandbox_options.h"
#include "cli/sandboxes.h"
#include "docker/engine.h"
#include "launcher/launcher.h"
#include "sandbox/proof.h"
#include "sandbox/state.h"
#include "system/path.h"

#include <stdio.h>
#include <unistd.h>

static const char help[] =
    "[OPTIONS]\n"
    "\n"
    "Builds a sandbox as `postern run` would, lists each check of its proof, and takes it down. It names "
    "the\n"
    "cure for what fails. It needs no internet, unless an image has to be pulled.\n"
    "\n" SANDBOX_OPTIONS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern doctor\n"
    "  postern doctor --image python:3.12\n"
    "\n"
    "Exit status: 0 such sandboxes work here, 1 they do not, 2 a mistake in the arguments or the policy.\n";

static void mention_docker(void)
{
    const char *words = "is not installed, which only --image needs";

    if (path_find_program("docker") && engine_find(NULL)) {
        struct child asking = engine_ask_version();
        words = child_finish_within(&asking, 5000).status == 0
                    ? "an engine answers; check it with postern doctor --image IMAGE"
                    : "no engine answers, which only --image needs; start one, or join the docker group";
    }
    printf("%-8sdocker: %s\n", "note", words);
}

static bool examine(struct spec *spec)
{
    const struct backend *backend = sandboxes_backend_of_spec(spec);
    struct launch launch;

    spec->shows_checks = true;
    proof_show(true, arena_format("state: %s", state_folder()));
    bool works = launcher_prepare(spec, backend) && launcher_start(spec, backend, &launch);
    if (works) {
        launcher_finish(&launch);
        if (!spec->audit_path)
            unlink(json_text(launch.record, "audit"));
        json_decref(launch.record);
    }
    proof_show(works, arena_format("%s sandboxes %s here", backend->name, works ? "work" : "cannot start"));
    if (!spec->image)
        mention_docker();
    return works;
}

int command_doctor(int argc, char **argv)
{
    struct sandbox_options options = {0};
    const struct flag flags[] = {SANDBOX_OPTIONS_FLAGS(&options), {0}};
    struct spec spec = {0};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && !state_open())
        status = EXIT_FAILURE;
    else if (parsed == FLAGS_RUN && sandbox_options_to_spec(&options, FOR_A_CHECK, NULL, &spec))
        status = examine(&spec) ? EXIT_SUCCESS : EXIT_FAILURE;
    spec_free(&spec);
    sandbox_options_free(&options);
    return status;
}
