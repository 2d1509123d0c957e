#include "cli/commands.h"
#include "cli/doctor/findings.h"
#include "cli/doctor/platform.h"
#include "cli/doctor/trials.h"
#include "cli/output.h"
#include "cli/sandboxes.h"
#include "launcher/backends.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "system/state_folder.h"

#include <errno.h>
#include <string.h>

#define REPORT_VERSION 1

static const char help[] =
    "[OPTIONS]\n"
    "\n"
    "Checks that sandboxes work on this machine. It starts one as `postern run` would, prints each\n"
    "isolation check, and writes a file in the workspace. In a second one it tries to pass each limit.\n"
    "If a check fails, it says how to fix that. It needs no internet, unless an image has to be pulled.\n"
    "\n"
    "  --json                      print one object, with what a bug report needs\n"
    "\n" KEY_FLAGS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern doctor\n"
    "  postern doctor --image python:3.12\n"
    "\n"
    "Exit status: 0 sandboxes work here, 1 they do not, 2 a mistake in the arguments or the policy.\n";

static json_t *errors_to_json(const struct error *error)
{
    json_t *list = json_array();

    for (struct slice lines = error_lines(error); lines.length > 0;)
        json_array_append_new(list, json_string(arena_copy(error_next_line(&lines).text)));
    return list;
}

static bool examine(struct spec *spec, bool wants_json, struct error *error)
{
    const char *backend = backends_for_spec(spec)->name;
    json_t *machine = platform_describe_machine();

    findings_add(CHECK_HOLDS, arena_format("state: %s", state_folder()));
    json_t *engine = platform_describe_engine(spec->image != NULL);
    bool works = trials_start_and_write(spec, error);
    json_t *errors = errors_to_json(error);

    if (works)
        trials_pass_limits(spec);
    message_error(error);
    findings_add(works ? CHECK_HOLDS : CHECK_FAILS,
                 arena_format("%s sandboxes %s here", backend,
                              works                         ? "work"
                              : json_array_size(errors) > 0 ? "cannot start"
                                                            : "do not work"));

    json_t *report = json_pack("{si ss ss sb so so so so}", "v", REPORT_VERSION, "postern", POSTERN_VERSION,
                               "backend", backend, "works", works, "machine", machine, "engine", engine,
                               "checks", findings_to_json(), "errors", errors);
    if (wants_json)
        output_json(report);
    json_decref(report);
    return works;
}

int command_doctor(int argc, char **argv, struct error *error)
{
    struct spec_request request = {.purpose = SPEC_FOR_A_CHECK};
    bool wants_json = false;
    struct key_flags all = key_flags_add((const struct flag[]){{"json", .is_set = &wants_json}, {0}}, help,
                                         GROUP_LOG, &request.source);
    enum flags_result parsed = flags_parse(argc, argv, all.flags, all.help, NULL);
    struct spec spec;

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!findings_open(wants_json)) {
        error_add(error, "cannot keep the findings: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    int status = sandboxes_build_spec(&request, &spec, error);

    if (status == EXIT_SUCCESS && !examine(&spec, wants_json, error))
        status = EXIT_FAILURE;
    spec_builder_free(&spec);
    return status;
}
