#include "cli/commands.h"
#include "cli/output.h"
#include "launcher/lookup.h"
#include "program/flags.h"
#include "program/message.h"
#include "sandbox/state.h"
#include "system/state_folder.h"

static const char help[] =
    "[--label NAME[=VALUE]]... [--json]\n"
    "\n"
    "Lists your sandboxes. A sandbox's status is starting, running, frozen, stopping, cut off or dead.\n"
    "\"Cut off\" means that its sidecar has stopped, so it has no network. \"Dead\" means that its "
    "supervisor\n"
    "is gone; `postern gc` removes what is left.\n"
    "\n"
    "  --label NAME[=VALUE]  only those with this label\n"
    "  --json                print a JSON array, which also has each sandbox's log, digest and token\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern ls --json\n";

static const char *published_ports(const struct sandbox_state *state)
{
    struct string_list ports = {0};

    for (size_t i = 0; i < state->published_count; i++)
        STRING_LIST_ADD(&ports, arena_format("%u at %s", state->published[i].port, state->published[i].url));
    return string_list_join(ports, ", ");
}

static void add_row(struct string_list *cells, const struct sandbox_state *state)
{
    const char *backend = arena_format("%s %s", state->backend, state->image ? state->image : "");
    const char *mode = state->is_learning ? "LEARNING" : policy_mode_words[state->mode];

    STRING_LIST_ADD(cells, state->name, state_status_word(state_status(state)), backend, mode, state->created,
                    published_ports(state), string_list_join(state->labels, ", "));
}

static bool has_labels(const struct sandbox_state *state, struct string_list wanted)
{
    for (size_t i = 0; i < wanted.count; i++) {
        if (!string_list_has(state->labels, wanted.items[i]) &&
            !string_list_value(state->labels, wanted.items[i]))
            return false;
    }
    return true;
}

int command_ls(int argc, char **argv, struct error *error)
{
    bool as_json = false;
    struct string_list labels = {0};
    const struct flag flags[] = {{"label", .list = &labels}, {"json", .is_set = &as_json}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!state_folder_open(error))
        return EXIT_FAILURE;

    struct string_list names = state_names();
    struct string_list cells = {0};
    json_t *list = json_array();
    bool is_whole = true;

    STRING_LIST_ADD(&cells, "NAME", "STATUS", "BACKEND", "MODE", "CREATED", "PUBLISHED", "LABELS");
    size_t columns = cells.count;
    for (size_t i = 0; i < names.count; i++) {
        struct sandbox_state *state;

        is_whole &= lookup_sandbox(names.items[i], &state, error);
        if (!state || !has_labels(state, labels))
            continue;
        if (as_json)
            json_array_append_new(list, state_public_json(state));
        else
            add_row(&cells, state);
    }
    if (as_json)
        output_json(list);
    else if (cells.count > columns)
        output_table(cells, columns);
    else
        message(labels.count > 0 ? "no sandbox has those labels"
                                 : "there is no sandbox: `postern up NAME` starts one");
    json_decref(list);
    return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
