#include "config/policy_source.h"

#include "program/message.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

const char *policy_source_path(const struct policy_source *source)
{
    const char *variable = getenv("POSTERN_CONFIG");

    if (source->config)
        return source->config;
    return variable && variable[0] ? variable : NULL;
}

bool policy_source_is_empty(const struct policy_source *source)
{
    return !policy_source_path(source) && source->allow.count == 0 && source->services.count == 0 &&
           !source->mode && !source->learns;
}

const char *policy_source_variable(const char *name)
{
    return getenv(name);
}

/* Reads one byte past the limit, so that the parser can refuse the size. Returns NULL with errno set. */
static char *read_file(const char *path, size_t *length)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;

    char *bytes = malloc(DOCUMENT_SIZE_MAX + 1);
    if (bytes)
        *length = fread(bytes, 1, DOCUMENT_SIZE_MAX + 1, file);
    int error = errno;
    if (ferror(file)) {
        free(bytes);
        bytes = NULL;
    }
    fclose(file);
    errno = error;
    return bytes;
}

/* Prints the problems and empties the list. Returns whether there were none. */
static bool report(const char *origin, struct problems *problems)
{
    size_t count = problems->count;

    for (size_t i = 0; i < count && i < PROBLEMS_KEPT; i++) {
        const struct problem *problem = &problems->kept[i];
        char place[PATH_MAX + 32];
        snprintf(place, sizeof place, "%s:%u:%u", origin, problem->place.line, problem->place.column);
        message_from(problem->place.line ? place : origin, "%s", problem->text);
    }
    if (count > PROBLEMS_KEPT)
        message_from(origin, "and %zu more mistakes", count - PROBLEMS_KEPT);
    problems->count = 0;
    return count == 0;
}

static bool apply_file(const char *path, bool has_mode_flag, struct policy *policy,
                       struct policy_file_notes *notes, struct problems *problems)
{
    size_t length = 0;
    char *bytes = read_file(path, &length);

    if (!bytes) {
        message("cannot read the policy file \"%s\": %s", path, strerror(errno));
        return false;
    }
    bool is_valid =
        policy_file_parse((struct slice){bytes, length}, policy_source_variable, policy, notes, problems);
    free(bytes);
    if (is_valid && notes->is_deerflow_without_mode && !has_mode_flag)
        message_from(path, "sandbox.network has no mode: DeerFlow would leave the network open, but Postern "
                           "uses allowlist");
    return report(path, problems);
}

static bool apply_mode(const char *word, struct policy *policy)
{
    for (unsigned mode = 0; policy_mode_words[mode]; mode++) {
        if (slice_equals_nocase(slice_of(word), policy_mode_words[mode])) {
            policy->mode = mode;
            return true;
        }
    }
    message_from("--mode", "the mode cannot be \"%s\": write allowlist, isolated or open", word);
    return false;
}

static bool apply_wait(const char *text, struct policy *policy, struct policy_file_notes *notes)
{
    uint64_t seconds;

    if (!slice_to_number(slice_of(text), POLICY_WAIT_MAX, &seconds)) {
        message("--wait cannot be \"%s\": write a number of seconds, from 0 to %d", text, POLICY_WAIT_MAX);
        return false;
    }
    policy->approval_wait = (uint32_t)seconds;
    notes->has_approval_wait = true;
    return true;
}

bool policy_source_load(const struct policy_source *source, struct policy *policy,
                        struct policy_file_notes *notes)
{
    const char *path = policy_source_path(source);
    struct problems *problems = calloc(1, sizeof *problems);

    if (!problems) {
        message("out of memory");
        return false;
    }
    policy_init(policy);
    bool is_valid = !path || apply_file(path, source->mode != NULL, policy, notes, problems);
    for (size_t i = 0; i < source->allow.count; i++)
        policy_add_rule(policy, &policy->allow, slice_of(source->allow.items[i]), problems,
                        (struct place){0});
    is_valid = report("--allow", problems) && is_valid;
    for (size_t i = 0; i < source->services.count; i++)
        service_add_flag(&policy->services, slice_of(source->services.items[i]), problems);
    is_valid = report("--service", problems) && is_valid;
    policy->enforces &= !source->learns;
    if (source->is_non_interactive)
        policy->approval = APPROVAL_DENY;
    is_valid = (!source->mode || apply_mode(source->mode, policy)) && is_valid;
    is_valid = (!source->wait || apply_wait(source->wait, policy, notes)) && is_valid;
    if (policy_learns(policy) && policy->upstream.connects_by_name) {
        message(
            "learning cannot go with connect_by: name, as neither the name nor its address would be checked: "
            "use connect_by: address, or approve each name on its card");
        is_valid = false;
    }

    free(problems);
    if (!is_valid)
        policy_free(policy);
    return is_valid;
}

void policy_source_warn(const struct policy *policy)
{
    if (policy_learns(policy))
        message("WARNING: LEARNING IS ON, so the allowlist is NOT ENFORCED: every public name gets through. "
                "`postern audit --suggest` turns the log into a policy");
}
