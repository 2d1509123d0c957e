#include "config/policy_source.h"

#include "base/notice.h"
#include "config/import/format.h"
#include "config/policy_file.h"
#include "config/setting_marks.h"
#include "config/source_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

struct string_list policy_source_files(const struct policy_source *source)
{
    static const char *from_variable[2];

    from_variable[0] = getenv("POSTERN_CONFIG");
    if (source->files.count > 0 || !from_variable[0] || !from_variable[0][0])
        return source->files;
    return (struct string_list){from_variable, 1};
}

const char *policy_source_find_pipe(const struct policy_source *source)
{
    struct string_list files = policy_source_files(source);
    struct stat status;

    for (size_t i = 0; i < files.count; i++) {
        if (stat(files.items[i], &status) == 0 && !S_ISREG(status.st_mode))
            return files.items[i];
    }
    return NULL;
}

struct string_list *policy_source_flag(struct policy_source *source, const char *flag)
{
    return &source->arguments[keys_find_flag(flag) - keys];
}

bool policy_source_is_empty(const struct policy_source *source)
{
    static const char *const flags[] = {"allow",  "service",   "mode",   "learn",
                                        "preset", "read-only", "secret", "host-port"};

    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (source->arguments[keys_find_flag(flags[i]) - keys].count > 0)
            return false;
    }
    return policy_source_files(source).count == 0 && !source->profile_text;
}

/* The mistakes of another tool's file would only mislead. */
static void explain_other_format(struct slice bytes, const char *path, struct problems *problems)
{
    enum import_format format = format_of(bytes);

    if (format == IMPORT_UNKNOWN)
        return;
    problems->count = 0;
    problems_add(problems, (struct place){0},
                 "this is %s, and not a policy file: convert it with `postern init --from %s`",
                 format_name(format), path);
}

/* `folder` is where its relative paths start, or NULL. */
static bool apply_layer(const char *name, struct slice bytes, const char *folder, struct problems *problems,
                        struct configuration *configuration, struct error *error)
{
    struct problems warnings = {0};
    struct config config = {.problems = problems,
                            .lookup = config_own_variable,
                            .skips_unset_variables = configuration->skips_unset_variables,
                            .folder = folder,
                            .warnings = &warnings};
    bool is_valid = policy_file_parse(bytes, &config, configuration);

    if (is_valid)
        problems_tell(&warnings, name);
    else
        explain_other_format(bytes, name, problems);
    policy_end_layer(configuration->policy, name);
    return problems_report(problems, name, error) && is_valid;
}

static bool apply_file(const char *path, struct problems *problems, struct configuration *configuration,
                       struct error *error)
{
    char folder[PATH_MAX];
    size_t length = 0;
    char *bytes = source_file_read(path, &length);
    struct slice content = {bytes, length};

    if (!bytes)
        return error_add(error, "cannot read the policy file \"%s\": %s", path, strerror(errno));

    bool has_folder = realpath(path, folder) != NULL;
    if (has_folder)
        *strrchr(folder, '/') = '\0';

    bool is_valid = (!configuration->check_file || configuration->check_file(path, content, error)) &&
                    apply_layer(path, content, has_folder ? folder : NULL, problems, configuration, error);
    free(bytes);
    return is_valid;
}

static bool apply_layers(const struct policy_source *source, struct problems *problems,
                         struct configuration *configuration, struct error *error)
{
    struct string_list files = policy_source_files(source);
    bool is_valid = !source->profile_text || apply_layer(source->profile_name, slice_of(source->profile_text),
                                                         NULL, problems, configuration, error);

    for (size_t i = 0; i < files.count; i++) {
        if (!apply_file(files.items[i], problems, configuration, error))
            is_valid = false;
        else if (configuration->is_under_sandbox && !keys_is_given(configuration, "network", "mode"))
            notice("%s: sandbox.network has no mode: DeerFlow would leave the network open, but Postern uses "
                   "allowlist",
                   files.items[i]);
    }
    return is_valid;
}

static bool apply_flag(const struct key *key, struct string_list arguments, struct problems *problems,
                       struct configuration *configuration, struct error *error)
{
    struct config config = {.problems = problems, .lookup = config_own_variable, .is_literal = true};
    void *value = keys_value(key, configuration);
    char flag[32];

    snprintf(flag, sizeof flag, "--%s", key->flag);
    configuration->is_given[key - keys] = true;
    for (size_t i = 0; i < arguments.count; i++) {
        struct node node = {.kind = NODE_SCALAR, .text = slice_of(arguments.items[i])};

        if (slice_trim(node.text).length == 0)
            problems_add(problems, node.place, "%s needs a value", flag);
        else if (key->type->read_flag)
            key->type->read_flag(&config, key, arguments.items[i], value);
        else
            key->type->read(&config, key, &(struct config_field){flag, .value = &node}, value);
    }
    return problems_report(problems, flag, error);
}

static bool apply_flags(const struct policy_source *source, struct problems *problems,
                        struct configuration *configuration, struct error *error)
{
    bool is_valid = true;

    for (size_t i = 0; i < key_count; i++) {
        if (source->arguments[i].count > 0 && keys_value(&keys[i], configuration))
            is_valid &= apply_flag(&keys[i], source->arguments[i], problems, configuration, error);
    }
    return is_valid;
}

bool policy_source_load_flags(const struct policy_source *source, struct settings *settings,
                              struct error *error)
{
    struct problems *problems = arena_alloc(sizeof *problems);

    return apply_flags(source, problems, &(struct configuration){.settings = settings}, error);
}

bool policy_source_load(const struct policy_source *source, struct configuration *configuration,
                        struct error *error)
{
    struct policy *policy = configuration->policy;
    struct problems *problems = calloc(1, sizeof *problems);

    keys_init_policy(policy);
    if (!problems)
        return error_add(error, "out of memory");
    bool is_valid = apply_layers(source, problems, configuration, error);
    if (configuration->settings)
        configuration->file_marks = setting_marks_of(configuration->settings);
    is_valid &= apply_flags(source, problems, configuration, error);
    free(problems);
    if (policy_learns(policy) && policy->upstream_proxy.connects_by_name)
        is_valid = error_add(
            error, "learning cannot be used with connect_by: name, because neither the name nor its address "
                   "would be checked: use connect_by: address, or approve each name on its card");
    if (!is_valid)
        keys_free_policy(policy);
    return is_valid;
}

void policy_source_warn(const struct policy *policy)
{
    if (policy_learns(policy))
        notice("WARNING: LEARNING IS ON, so the allowlist is NOT ENFORCED: every public name gets through. "
               "`postern audit --suggest` turns the log into a policy");
}
