#include "cli/commands.h"
#include "cli/output.h"
#include "cli/sandboxes.h"
#include "program/message.h"
#include "sandbox/state.h"

static const char help[] =
    "[--json]\n"
    "\n"
    "Lists the sandboxes. One is starting, running, frozen, stopping, cut off (its sidecar has stopped, so\n"
    "nothing leaves it), or dead (its supervisor is gone, and `postern gc` removes the rest).\n"
    "\n"
    "  --json  print one array of objects, with each sandbox's log, digest and token too\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern ls --json\n";

static const char *published_ports(const json_t *view)
{
    const json_t *published = json_object_get(view, "published");
    struct string_list ports = {0};

    for (size_t i = 0; i < json_array_size(published); i++) {
        const json_t *one = json_array_get(published, i);
        STRING_LIST_ADD(&ports,
                        arena_format("%lld at %s", json_number_at(one, "port"), json_text(one, "url")));
    }
    return string_list_join(ports, ", ");
}

static void print_table(const json_t *views)
{
    struct string_list cells = {0};

    STRING_LIST_ADD(&cells, "NAME", "STATUS", "BACKEND", "MODE", "CREATED", "PUBLISHED");
    size_t columns = cells.count;

    for (size_t i = 0; i < json_array_size(views); i++) {
        const json_t *view = json_array_get(views, i);
        const char *backend = arena_format("%s %s", json_text(view, "backend"), json_text(view, "image"));
        STRING_LIST_ADD(&cells, json_text(view, "name"), json_text(view, "status"), backend,
                        json_is_true(json_object_get(view, "learning")) ? "LEARNING"
                                                                        : json_text(view, "mode"),
                        json_text(view, "created"), published_ports(view));
    }
    output_table(cells, columns);
}

int command_ls(int argc, char **argv)
{
    bool as_json = false;
    const struct flag flags[] = {{"json", .is_set = &as_json}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, NULL);

    if (parsed != FLAGS_RUN)
        return flags_exit_status(parsed);
    if (!state_open())
        return EXIT_FAILURE;

    struct string_list names = state_names();
    json_t *views = json_array();
    bool is_whole = true;
    for (size_t i = 0; i < names.count; i++) {
        json_t *record;
        is_whole &= state_load(names.items[i], &record);
        if (record)
            json_array_append_new(views, sandboxes_public_view(record));
        json_decref(record);
    }
    if (as_json)
        output_json(views);
    else if (json_array_size(views) > 0)
        print_table(views);
    else
        message("there is no sandbox: `postern up NAME` starts one");
    json_decref(views);
    return is_whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
