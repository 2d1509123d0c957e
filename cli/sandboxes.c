#include "cli/sandboxes.h"

#include "docker/backend.h"
#include "program/message.h"
#include "sandbox/files/workspace.h"
#include "sandbox/local/backend.h"
#include "sandbox/state.h"

#include <string.h>

const struct backend *sandboxes_backend_of_spec(const struct spec *spec)
{
    return spec->image ? &docker_backend : &local_backend;
}

const struct backend *sandboxes_backend_of_record(const json_t *record)
{
    return strcmp(json_text(record, "backend"), docker_backend.name) == 0 ? &docker_backend : &local_backend;
}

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
                                  const char **name, struct string_list *command)
{
    struct string_list operands = {0};
    size_t wanted = name != NULL;
    enum flags_result result =
        flags_parse(sandboxes_split(argc, argv, command), argv, flags, help, &operands);

    if (operands.count > wanted) {
        message("put -- in front of the command: %s %s-- %s ...", message_program(), name ? "NAME " : "",
                operands.items[wanted]);
        result = FLAGS_WRONG;
    } else if (result == FLAGS_RUN && operands.count < wanted) {
        message("the sandbox's name is missing: see %s --help", message_program());
        result = FLAGS_WRONG;
    } else if (result == FLAGS_RUN && name) {
        *name = operands.items[0];
        result = state_check_name(*name, "a sandbox's name") ? FLAGS_RUN : FLAGS_WRONG;
    }
    return result;
}

json_t *sandboxes_load(const char *name)
{
    json_t *record = NULL;

    if (state_load(name, &record) && !record)
        message("there is no sandbox named %s: `postern ls` lists them", name);
    return record;
}

bool sandboxes_check_open(const json_t *record)
{
    const char *status = state_status(record);
    const char *cause = json_text(record, "cause_of_end");

    if (strcmp(status, "running") == 0 || strcmp(status, "cut off") == 0 || strcmp(status, "frozen") == 0)
        return true;
    message("%s is %s, and takes no command%s%s", json_text(record, "name"), status, cause[0] ? ": " : "",
            cause);
    return false;
}

int sandboxes_parse_file_call(int argc, char **argv, const struct flag *flags, const char *help,
                              json_t **record, const char **path)
{
    struct string_list operands = {0};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &operands);
    int status = flags_exit_status(parsed);

    *path = operands.count == 2 ? operands.items[1] : *path;
    *record = NULL;
    if (parsed == FLAGS_RUN && (operands.count == 0 || operands.count > 2 || !*path)) {
        message("give a sandbox's name and one path: see %s --help", message_program());
    } else if (parsed == FLAGS_RUN && state_check_name(operands.items[0], "a sandbox's name")) {
        status = EXIT_FAILURE;
        *record = state_open() ? sandboxes_load(operands.items[0]) : NULL;
    }
    if (*record && !sandboxes_check_open(*record)) {
        json_decref(*record);
        *record = NULL;
    }
    return status;
}

bool sandboxes_leave_workspace(const json_t *record, bool discards)
{
    const char *path = json_text(record, "workspace");

    if (discards && workspace_is_private(path))
        return workspace_discard(path);
    if (workspace_tidy(path))
        message("its workspace stays at %s", path);
    else if (discards && path[0] && !workspace_is_private(path))
        message("its workspace is a folder of your own, and stays at %s", path);
    return true;
}

json_t *sandboxes_public_view(const json_t *record)
{
    static const char *const keys[] = {"name",      "instance", "backend",   "mode",  "learning",
                                       "image",     "created",  "workspace", "audit", "digest",
                                       "published", "token",    "supervisor"};
    json_t *view = json_pack("{ss}", "status", state_status(record));

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_t *value = json_object_get(record, keys[i]);
        json_object_set(view, keys[i], value ? value : json_null());
    }
    return view;
}

void sandboxes_tell_published(const json_t *record)
{
    const json_t *published = json_object_get(record, "published");

    for (size_t i = 0; i < json_array_size(published); i++) {
        const json_t *one = json_array_get(published, i);
        message("port %lld is at %s, with the header " RELAY_TOKEN_HEADER ": %s", json_number_at(one, "port"),
                json_text(one, "url"), json_text(record, "token"));
    }
}
