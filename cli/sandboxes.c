#include "cli/sandboxes.h"

#include <string.h>

#include "base/exit_status.h"
#include "launcher/lookup.h"
#include "program/message.h"
#include "system/state_folder.h"

int sandboxes_split(int argc, char **argv, struct string_list *command)
{
    int front = 0;

    while (front < argc && strcmp(argv[front], "--") != 0)
        front++;
    for (int i = front + 1; i < argc; i++)
        STRING_LIST_ADD(command, argv[i]);
    return front;
}

enum flags_result sandboxes_parse(int argc, char **argv, const struct flag *flags, const char *help,
                                  const char **name, struct string_list *command, struct error *error)
{
    struct string_list operands = {0};
    size_t wanted = name ? 1 : 0;
    enum flags_result result =
        flags_parse(sandboxes_split(argc, argv, command), argv, flags, help, &operands);

    if (operands.count > wanted) {
        error_add(error, "put -- in front of the command: %s %s-- %s ...", message_program(),
                  name ? "NAME " : "", operands.items[wanted]);
        return FLAGS_WRONG;
    }
    if (result != FLAGS_RUN || !name)
        return result;
    if (operands.count == 0) {
        error_add(error, "the sandbox's name is missing: see %s --help", message_program());
        return FLAGS_WRONG;
    }
    *name = operands.items[0];
    return state_check_name(*name, "a sandbox's name", error) ? FLAGS_RUN : FLAGS_WRONG;
}

bool sandboxes_check_one_name(struct string_list operands, struct error *error)
{
    if (operands.count != 1)
        return error_add(error, "give one sandbox's name: `postern ls` lists them");
    return state_check_name(operands.items[0], "a sandbox's name", error);
}

int sandboxes_build_spec(const struct spec_request *request, struct spec *spec, struct error *error)
{
    *spec = (struct spec){0};
    if (!state_folder_open(error))
        return EXIT_FAILURE;
    return spec_builder_build(request, spec, error) ? EXIT_SUCCESS : EXIT_USAGE;
}

struct sandbox_state *sandboxes_find(const char *name, struct error *error)
{
    return state_folder_open(error) ? lookup_existing(name, error) : NULL;
}

struct sandbox_state *sandboxes_find_open(const char *name, struct error *error)
{
    struct sandbox_state *state = sandboxes_find(name, error);

    if (!state || state->status == SANDBOX_RUNNING || state->status == SANDBOX_FROZEN ||
        state->status == SANDBOX_CUT_OFF)
        return state;
    error_add(error, "%s is %s, so it cannot be used%s", name, state_status_word(state->status),
              state->cause_of_end ? arena_format(": %s", state->cause_of_end) : "");
    return NULL;
}

int sandboxes_parse_file_call(int argc, char **argv, const struct flag *flags, const char *help,
                              struct sandbox_state **state, const char **path, struct error *error)
{
    struct string_list operands = {0};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &operands);

    *state = NULL;
    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (operands.count == 2)
        *path = operands.items[1];
    if (operands.count == 0 || operands.count > 2 || !*path) {
        error_add(error, "give a sandbox's name and one path: see %s --help", message_program());
        return EXIT_USAGE;
    }
    if (!state_check_name(operands.items[0], "a sandbox's name", error))
        return EXIT_USAGE;
    *state = sandboxes_find_open(operands.items[0], error);
    return EXIT_FAILURE;
}
