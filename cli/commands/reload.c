#include "sandbox/reload.h"
#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "config/policy_source.h"
#include "launcher/presets.h"
#include "program/message.h"
#include "sandbox/state.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char help[] =
    "NAME --config FILE [OPTIONS]\n"
    "\n"
    "Swaps a running sandbox's policy whole, and prints the difference. Connections that the new policy "
    "forbids\n"
    "are closed; the others go on. The flags that it was started with do not carry over.\n"
    "\n" POLICY_SOURCE_HELP PRESETS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern reload job-7 --config postern.yaml\n"
    "\n"
    "Exit status: 0 the new policy is in force, 1 it is not, 2 a mistake in the arguments or the policy.\n";

static const char *shown(const json_t *value)
{
    char *text = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    const char *kept = arena_copy(slice_of(text                    ? text
                                           : json_is_string(value) ? json_string_value(value)
                                                                   : ""));

    free(text);
    return kept;
}

/* Each item of a list, and each other value, as the key of one line. */
static void add_lines(json_t *lines, json_t *block, const char *prefix)
{
    const char *key;
    json_t *value;

    json_object_foreach (block, key, value) {
        if (json_is_object(value))
            add_lines(lines, value, arena_format("%s%s.", prefix, key));
        for (size_t i = 0; i < json_array_size(value); i++)
            json_object_set_new(lines, arena_format("%s%s: %s", prefix, key, shown(json_array_get(value, i))),
                                json_null());
        if (!json_is_object(value) && !json_is_array(value) && !json_is_null(value))
            json_object_set_new(lines, arena_format("%s%s: %s", prefix, key, shown(value)), json_null());
    }
}

static size_t print_difference(const json_t *result)
{
    json_t *lines[] = {json_object(), json_object()};
    const char *line;
    json_t *unused;
    size_t count = 0;

    add_lines(lines[0], json_object_get(result, "before"), "");
    add_lines(lines[1], json_object_get(result, "after"), "");
    for (size_t side = 0; side < 2; side++) {
        json_object_foreach (lines[side], line, unused) {
            if (!json_object_get(lines[!side], line))
                count += printf("%c %s\n", side ? '+' : '-', line) > 0;
        }
    }
    if (json_is_true(json_object_get(result, "has_new_credentials")))
        count += puts("~ upstream_proxy: other credentials") > 0;
    json_decref(lines[0]);
    json_decref(lines[1]);
    return count;
}

static bool reload(const json_t *record, const struct policy *policy, const char *path)
{
    const char *name = json_text(record, "name");

    if (strcmp(state_status(record), "running") != 0 && strcmp(state_status(record), "frozen") != 0) {
        message("%s is %s, and takes no policy", name, state_status(record));
        return false;
    }
    struct stat status;
    bool is_file = path && stat(path, &status) == 0 && S_ISREG(status.st_mode); /* and not a pipe */
    json_t *result = reloading_ask(record, policy, is_file ? path : NULL);
    if (!result)
        return false;
    size_t changes = print_difference(result);
    fflush(stdout);
    message(changes ? "%s has the new policy" : "%s has the same policy as before", name);
    policy_source_warn(policy);
    json_decref(result);
    return true;
}

static int load_and_reload(const char *name, const struct policy_source *source, struct string_list presets)
{
    struct policy policy;

    if (policy_source_is_empty(source) && presets.count == 0) {
        message("the new policy is missing: give --config FILE");
        return EXIT_USAGE;
    }
    json_t *record = state_open() ? sandboxes_load(name) : NULL;
    int status = record ? EXIT_USAGE : EXIT_FAILURE;
    if (record && policy_source_load(source, &policy, &(struct policy_file_notes){0})) {
        if (presets_apply(presets, json_text(record, "workspace"), &policy, &(struct string_list){0}))
            status = reload(record, &policy, policy_source_path(source)) ? EXIT_SUCCESS : EXIT_FAILURE;
        policy_free(&policy);
    } else if (record) {
        message("the old policy stays in force");
    }
    json_decref(record);
    return status;
}

int command_reload(int argc, char **argv)
{
    struct policy_source source = {0};
    struct string_list presets = {0};
    struct string_list names = {0};
    const struct flag flags[] = {POLICY_SOURCE_FLAGS(&source), {"preset", .list = &presets}, {0}};
    enum flags_result parsed = flags_parse(argc, argv, flags, help, &names);
    int status = flags_exit_status(parsed);

    if (parsed == FLAGS_RUN && names.count != 1)
        message("give one sandbox's name: `postern ls` lists them");
    else if (parsed == FLAGS_RUN && state_check_name(names.items[0], "a sandbox's name"))
        status = load_and_reload(names.items[0], &source, presets);
    return status;
}
