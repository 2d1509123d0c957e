/*
 * The policy file, with the keys beside `network`. A second part has a flag of a sandbox on each line, as
 * FLAG=VALUE, or a service. */
#include "config/digest.h"
#include "config/policy_edit.h"
#include "config/policy_source.h"
#include "fuzz/target.h"

#include <stdio.h>
#include <string.h>

static struct problems problems;

static const char *variable(const char *name)
{
    static const char *const pairs[][2] = {{"NAME", "pypi.org"},
                                           {"EMPTY", ""},
                                           {"PROXY", "http://me:s%40cret@proxy.test:3128"},
                                           {"BROKEN", "http://me:s%@proxy.test"}};

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (strcmp(name, pairs[i][0]) == 0)
            return pairs[i][1];
    }
    return NULL;
}

static bool parse(struct slice text, struct policy *policy, struct settings *settings)
{
    problems.count = 0;
    keys_init_policy(policy);
    bool is_valid = policy_file_parse(text, &(struct config){&problems, variable},
                                      &(struct configuration){policy, settings});

    HOLDS(is_valid == (problems.count == 0));
    for (size_t i = 0; i < problems.count && i < PROBLEMS_KEPT; i++) {
        HOLDS(problems.kept[i].text[0] && problems.kept[i].place.line <= text.length + 2);
        HOLDS(i == 0 || problems.kept[i - 1].place.line <= problems.kept[i].place.line);
    }
    return is_valid;
}

static struct digest digest_of(const struct policy *policy)
{
    struct digest digest;

    HOLDS(digest_policy(policy, &digest));
    return digest;
}

/* Saving an approved name adds that rule, and changes nothing else. */
static void check_edit(struct slice text, struct policy *policy)
{
    static struct policy_insertion insertion;
    struct policy edited;
    struct hostname name;
    struct error error = {0};

    HOLDS(hostname_parse(slice_of("new.test"), &name) == HOSTNAME_VALID);
    bool is_edited = policy_edit_allow(text, variable, &name, &insertion, &error);
    HOLDS(is_edited != error_is_set(&error));
    error_clear(&error);
    if (!is_edited || !insertion.text[0])
        return;
    size_t length = text.length + strlen(insertion.text);
    char *bytes = malloc(length);
    HOLDS(bytes && insertion.offset <= text.length);
    memcpy(mempcpy(mempcpy(bytes, text.data, insertion.offset), insertion.text, length - text.length),
           text.data + insertion.offset, text.length - insertion.offset);
    HOLDS(parse((struct slice){bytes, length}, &edited, NULL));
    policy_add_rule(policy, &policy->allow, hostname_slice(&name), &problems, (struct place){0});
    HOLDS(strcmp(digest_of(policy).text, digest_of(&edited).text) == 0);
    keys_free_policy(&edited);
    free(bytes);
}

/* A service reads back from its flag, and opens its own port to nothing but its protocol. */
static void check_service(const struct policy *policy, const struct service *service)
{
    struct services again = {0};
    struct target target;

    problems.count = 0;
    service_add_text(&again, slice_of(service_format(service).text), &problems);
    HOLDS(problems.count == 0 && strcmp(service_format(again.items).text, service_format(service).text) == 0);
    free(again.items);
    HOLDS(!target_parse(slice_of(service->host.text), service->port, &target).reason);
    struct verdict verdict = policy_decide(policy, &target, PROTOCOL_TUNNEL);
    HOLDS(verdict.reason || (verdict.service == service && verdict.protocol == service->protocol));
    HOLDS(policy_address_rules(policy, service).range_count == service->range_count);
}

static void check_policy(const struct policy *policy)
{
    struct target unlisted;

    HOLDS(!(policy_prompts(policy) && policy_learns(policy)));
    HOLDS(policy->limits.connections > 0 && policy->temporary_grant_ttl >= POLICY_GRANT_TTL_MIN);
    HOLDS(!strchr(upstream_proxy_url(&policy->upstream_proxy).text, '@'));
    HOLDS(!target_parse(slice_of("10.0.0.1"), PORT_HTTPS, &unlisted).reason);
    HOLDS(policy_decide(policy, &unlisted, PROTOCOL_TUNNEL).reason ||
          service_find(&policy->services, &unlisted));
    for (size_t i = 0; i < policy->services.count; i++)
        check_service(policy, &policy->services.items[i]);
}

static void take_flag(struct slice line, struct policy *policy, struct policy_source *source)
{
    struct slice value = line;
    struct slice flag = slice_cut(&value, '=');

    for (size_t i = 0; i < key_count; i++) {
        if (keys[i].group != GROUP_POLICY && keys[i].flag && slice_equals(flag, keys[i].flag))
            STRING_LIST_ADD(&source->arguments[i], arena_copy(value));
    }
    if (!slice_has(line, '\0') && slice_has(flag, ':'))
        service_add_text(&policy->services, line, &problems);
}

void target_run(struct slice input)
{
    struct arena_mark mark = arena_mark();
    struct slice text = target_take_part(&input);
    struct policy_source source = {0};
    struct settings settings = {0};
    struct error error = {0};
    struct policy policy;
    bool is_valid = parse(text, &policy, &settings);

    if (is_valid)
        check_edit(text, &policy);
    while (input.length > 0)
        take_flag(slice_cut(&input, '\n'), &policy, &source);
    bool are_flags_valid = policy_source_load_flags(&source, &settings, &error);
    HOLDS(are_flags_valid != error_is_set(&error));

    if (is_valid && are_flags_valid && problems.count == 0) {
        check_policy(&policy);
        for (size_t i = 0; i < settings.mounts.count; i++) {
            const struct mount_setting *mount = &settings.mounts.items[i];
            HOLDS((!mount->target || mount->target[0] == '/') &&
                  (mount->source != NULL) != (mount->size > 0));
        }
    }
    error_clear(&error);
    keys_free_policy(&policy);
    arena_release(mark);
}
