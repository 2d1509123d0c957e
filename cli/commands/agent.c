#include "cli/commands.h"
#include "cli/one_command.h"
#include "cli/output.h"
#include "cli/sandboxes.h"
#include "launcher/profiles.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "system/path.h"

#include <stdio.h>

static const char help[] =
    "NAME [OPTIONS] [-- ARGUMENTS...]\n"
    "       postern agent --list | --show NAME\n"
    "\n"
    "Runs a coding agent in a new sandbox, in the current folder. NAME is a profile: claude, codex, gemini,\n"
    "opencode, or one of your own. The agent gets a placeholder for its API key, and a home folder that is\n"
    "kept. When it wants a name that is not allowed, the terminal rings: press Ctrl-] to decide.\n"
    "\n"
    "  --list                 list the profiles\n"
    "  --show NAME            print a profile. Your own go in "
    "~/.config/postern/agents/NAME.yaml\n" KEY_FLAGS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern agent claude\n"
    "  postern agent codex --preset node --ssh github.com -- resume --last\n"
    "\n" SANDBOXES_COMMAND_STATUS_HELP;

static int list(void)
{
    struct string_list names = profiles_names();
    struct string_list cells = {0};

    STRING_LIST_ADD(&cells, "NAME", "FROM");
    for (size_t i = 0; i < names.count; i++) {
        const char *own = profiles_own_file(names.items[i]);

        STRING_LIST_ADD(&cells, names.items[i], own ? own : "built in");
    }
    output_table(cells, 2);
    return EXIT_SUCCESS;
}

static int show(const char *name, struct error *error)
{
    const char *text = profiles_text(name, error);

    if (text)
        fputs(text, stdout);
    return text ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;
}

static bool check_program(const struct spec *spec, const char *name, struct error *error)
{
    if (spec->settings.command.count == 0)
        return error_add(error, "the profile %s has no command: add `command: [PROGRAM]` to its `run` block",
                         name);
    struct string_list command = spec->settings.command;
    bool is_script = command.count > 3 && strcmp(command.items[0], "sh") == 0; /* sh -c SCRIPT PROGRAM */
    const char *program = command.items[is_script ? 3 : 0];
    return spec->image || strchr(program, '/') || path_find_program(program) ||
           error_add(error,
                     "%s is not on your PATH: install it on this machine, or name an --image that has it",
                     program);
}

static int start(struct spec_request *request, struct string_list arguments, struct error *error)
{
    struct string_list command = {0};
    int status = EXIT_POSTERN_FAILED;
    struct spec spec;

    one_command_mention_ignored_policy(&request->source);
    if (!profiles_choose(request->agent, &request->source, error))
        return status;
    if (sandboxes_build_spec(request, &spec, error) == EXIT_SUCCESS &&
        check_program(&spec, request->agent, error)) {
        string_list_add_all(&command, spec.settings.command.items);
        string_list_add_all(&command, arguments.items);
        status = one_command_run(&spec, command, request->agent, error);
    }
    spec_builder_free(&spec);
    return status;
}

int command_agent(int argc, char **argv, struct error *error)
{
    struct spec_request request = {.purpose = SPEC_FOR_ONE_COMMAND};
    struct string_list names = {0};
    struct string_list arguments = {0};
    bool lists = false;
    bool shows = false;
    const struct flag flags[] = {{"list", .is_set = &lists}, {"show", .is_set = &shows}, {0}};
    struct key_flags all = key_flags_add(flags, help, GROUP_ONE_COMMAND, &request.source);
    enum flags_result parsed =
        flags_parse(sandboxes_split(argc, argv, &arguments), argv, all.flags, all.help, &names);

    if (parsed == FLAGS_WRONG && names.count == 1)
        message("the agent's own flags go after --");
    if (parsed != FLAGS_RUN)
        return parsed == FLAGS_ANSWERED ? EXIT_SUCCESS : EXIT_POSTERN_FAILED;
    if (lists)
        return list();
    if (names.count != 1) {
        if (names.count > 1)
            error_add(error, "put -- in front of the agent's arguments: postern agent %s -- %s ...",
                      names.items[0], names.items[1]);
        else
            error_add(error, "name a profile: %s", string_list_join(profiles_names(), ", "));
        return EXIT_POSTERN_FAILED;
    }
    request.agent = names.items[0];
    return shows ? show(request.agent, error) : start(&request, arguments, error);
}
