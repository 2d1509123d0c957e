#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "docker/engine.h"
#include "launcher/launcher.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "system/state_folder.h"

#include <stdio.h>
#include <unistd.h>

static const char help[] =
    "[OPTIONS]\n"
    "\n"
    "Checks that sandboxes work on this machine. It starts one as `postern run` would, prints each\n"
    "isolation check, and ends the sandbox. If a check fails, it says how to fix that. It needs no\n"
    "internet, unless an image has to be pulled.\n"
    "\n" KEY_FLAGS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern doctor\n"
    "  postern doctor --image python:3.12\n"
    "\n"
    "Exit status: 0 sandboxes work here, 1 they do not, 2 a mistake in the arguments or the policy.\n";

static void print_check(enum check_result result, const char *text)
{
    static const char *const words[] = {
        [CHECK_HOLDS] = "ok", [CHECK_NOTE] = "note", [CHECK_FAILS] = "FAILED"};

    printf("%-8s%s\n", words[result], arena_printable(text));
    fflush(stdout);
}

static const char *describe_docker(void)
{
    struct engine engine;
    struct error missing = {0};

    if (!engine_find(&engine, engine_own_choice(), &missing)) {
        error_clear(&missing);
        return "is not installed, which only --image needs";
    }
    struct child asking = engine_ask_version(&engine);
    if (child_finish(&asking, 5000).status == 0)
        return "an engine answers; check it with postern doctor --image IMAGE";
    return "no engine answers, which only --image needs; start one, or join the docker group";
}

static bool examine(struct spec *spec, struct error *error)
{
    struct launch launch;

    spec->on_check = print_check;
    print_check(CHECK_HOLDS, arena_format("state: %s", state_folder()));
    bool works = launcher_prepare(&launch, spec, error) && launcher_start(&launch, error);
    if (works) {
        launcher_finish(&launch);
        if (!spec->audit_path)
            unlink(launch.state->audit_path);
    }
    message_error(error);
    print_check(
        works ? CHECK_HOLDS : CHECK_FAILS,
        arena_format("%s sandboxes %s here", launch.sandbox.backend->name, works ? "work" : "cannot start"));
    if (!spec->image)
        print_check(CHECK_NOTE, arena_format("docker: %s", describe_docker()));
    return works;
}

int command_doctor(int argc, char **argv, struct error *error)
{
    struct spec_request request = {.purpose = SPEC_FOR_A_CHECK};
    struct key_flags all = key_flags_add((const struct flag[]){{0}}, help, GROUP_LOG, &request.source);
    enum flags_result parsed = flags_parse(argc, argv, all.flags, all.help, NULL);
    struct spec spec;

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    int status = sandboxes_build_spec(&request, &spec, error);
    if (status == EXIT_SUCCESS && !examine(&spec, error))
        status = EXIT_FAILURE;
    spec_builder_free(&spec);
    return status;
}
