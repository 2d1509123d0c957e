#include "base/json.h"
#include "channel/channel.h"
#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "config/setting_marks.h"
#include "launcher/base_policies.h"
#include "launcher/policy_review.h"
#include "launcher/presets.h"
#include "launcher/replaced_policy.h"
#include "program/key_flags.h"
#include "program/message.h"
#include "sandbox/control/control_client.h"
#include "system/path.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char help[] =
    "NAME --config FILE [OPTIONS]\n"
    "\n"
    "Replaces a running sandbox's network policy, and prints what has changed. Connections that the new\n"
    "policy forbids are closed, and the others continue. Flags such as --allow that the sandbox was\n"
    "started with no longer apply, unless you give them again.\n"
    "\n" KEY_FLAGS_HELP "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  postern reload job-7 --config postern.yaml\n"
    "\n"
    "Exit status: 0 the new policy applies, 1 it does not, 2 a mistake in the arguments or the policy.\n";

static const char *shown(const json_t *value)
{
    if (json_is_string(value))
        return json_string_value(value);

    char *text = json_dumps(value, JSON_ENCODE_ANY);
    const char *copy = arena_string(text ? text : "");
    free(text);
    return copy;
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

static size_t print_lines_only_in(json_t *lines, const json_t *others, char sign)
{
    const char *line;
    json_t *unused;
    size_t count = 0;

    json_object_foreach (lines, line, unused) {
        if (!json_object_get(others, line)) {
            printf("%c %s\n", sign, line);
            count++;
        }
    }
    return count;
}

/* Returns whether there is one. */
static bool print_difference(const json_t *answer)
{
    json_t *before = json_object();
    json_t *after = json_object();
    bool has_new_credentials = json_is_true(json_object_get(answer, "has_new_credentials"));

    add_lines(before, json_object_get(answer, "before"), "");
    add_lines(after, json_object_get(answer, "after"), "");
    size_t count = print_lines_only_in(before, after, '-');
    count += print_lines_only_in(after, before, '+');
    if (has_new_credentials)
        puts("~ upstream_proxy: other credentials");
    struct string_list renewed = json_to_strings(json_object_get(answer, "new_secrets"));
    for (size_t i = 0; i < renewed.count; i++, count++)
        printf("~ secrets: %s has another value\n", renewed.items[i]);
    json_decref(before);
    json_decref(after);
    return count > 0 || has_new_credentials;
}

/* The supervisor checks that the sandbox cannot write the files. A pipe has no path to check. */
static json_t *request_for(const struct policy *policy, struct string_list files, struct error *error)
{
    json_t *paths = json_array();

    for (size_t i = 0; i < files.count; i++) {
        const char *folder = files.items[i][0] == '/' ? "" : path_real(".");
        struct stat status;

        if (stat(files.items[i], &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        if (!folder) {
            error_add(error, "the working directory no longer exists: give the policy file's whole path");
            json_decref(paths);
            return NULL;
        }
        json_array_append_new(paths, json_from_bytes(arena_format("%s/%s", folder, files.items[i])));
    }

    json_t *request = channel_write_policy(policy);
    json_object_set_new(request, "paths", paths);
    return request;
}

static bool apply_base(const struct sandbox_state *state, struct policy *policy, struct fetched_base *base,
                       struct error *error)
{
    struct gateway_endpoint gateway;

    return ((!state->gateway_url ||
             gateway_endpoint_parse(&gateway, state->gateway_url, state->token_path, error)) &&
            base_policies_apply(state->gateway_url ? &gateway : NULL, policy, NULL, base, error)) ||
           error_add(error, "the old policy stays in force");
}

static bool reload(const struct sandbox_state *state, struct policy *policy, struct string_list files,
                   struct error *error)
{
    struct fetched_base base = {0};
    enum sandbox_status status = state_status(state);

    if (status != SANDBOX_RUNNING && status != SANDBOX_FROZEN)
        return error_add(error, "%s is %s, and cannot be reloaded", state->name, state_status_word(status));
    json_t *request = apply_base(state, policy, &base, error) ? request_for(policy, files, error) : NULL;

    if (request && base.digest)
        json_object_set_new(request, "base_digest", json_string(base.digest));
    json_t *answer = request ? control_client_call(state, CONTROL_RELOAD, request, -1, error) : NULL;
    if (!answer)
        return false;

    bool has_changed = print_difference(answer);
    fflush(stdout);
    message(has_changed ? "%s has the new policy" : "%s has the same policy as before", state->name);
    policy_review_tell(policy);
    json_decref(answer);
    return true;
}

/* A value that the file had at the start is no change, even if a flag has overridden it. */
static bool check_settings(const struct sandbox_state *state, struct string_list marks, struct error *error)
{
    struct string_list known = string_list_sorted(state->setting_marks);

    string_list_add_all(&known, state->file_marks.items);
    const char *changed = setting_marks_keys_missing_from(marks, known);
    const char *removed = setting_marks_keys_missing_from(state->file_marks, marks);

    if (changed[0])
        return error_add(error,
                         "nothing is reloaded, because a reload changes only the network block, and the file "
                         "also changes %s. `postern up --replace` applies all of it",
                         changed);
    if (removed[0])
        message("warning: a reload changes only the network block, so these stay as they are: %s", removed);
    return true;
}

static int load_and_reload(const char *name, struct policy_source *source, struct error *error)
{
    struct policy policy;
    struct settings settings = {0};
    struct configuration configuration = {.policy = &policy,
                                          .settings = &settings,
                                          .skips_unset_variables = true,
                                          .check_file = replaced_policy_check};

    if (policy_source_is_empty(source)) {
        error_add(error, "the new policy is missing: give --config FILE");
        return EXIT_USAGE;
    }
    const struct sandbox_state *state = sandboxes_find(name, error);
    if (!state)
        return EXIT_FAILURE;
    if (!policy_source_load(source, &configuration, error)) {
        error_add(error, "the old policy stays in force");
        return EXIT_USAGE;
    }

    int status = EXIT_FAILURE;
    if (!presets_apply(settings.presets, state->workspace, &policy, &(struct string_list){0}, error))
        status = EXIT_USAGE;
    else if (control_client_check_version(state, error) &&
             check_settings(state, configuration.file_marks, error) &&
             reload(state, &policy, policy_source_files(source), error))
        status = EXIT_SUCCESS;
    keys_free_policy(&policy);
    return status;
}

int command_reload(int argc, char **argv, struct error *error)
{
    struct policy_source source = {0};
    struct string_list names = {0};
    struct key_flags all = key_flags_add((const struct flag[]){{0}}, help, GROUP_PRESETS, &source);
    enum flags_result parsed = flags_parse(argc, argv, all.flags, all.help, &names);

    if (parsed != FLAGS_RUN || !sandboxes_check_one_name(names, error))
        return flags_exit_status(parsed);
    return load_and_reload(names.items[0], &source, error);
}
