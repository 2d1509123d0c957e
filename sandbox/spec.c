#include "sandbox/spec.h"

#include "config/digest.h"
#include "program/message.h"
#include "sandbox/files/workspace.h"
#include "system/lines.h"
#include "system/path.h"

#include <string.h>

#define RULES_SHOWN_MAX 20

void spec_add_part(struct spec *spec, const char *name, const char *value)
{
    if (!spec->parts)
        spec->parts = json_object();
    if (value && value[0])
        INVARIANT(json_object_set_new(spec->parts, name, json_string(arena_printable(value))) == 0);
    else
        json_object_del(spec->parts, name);
}

static const char *digest_text(const char *text)
{
    struct digest digest = sha256_of(slice_of(text));

    return arena_string(digest.text);
}

struct address_text spec_outside_address(const struct spec *spec, uint16_t port)
{
    union socket_address address = spec->publish_address;

    address.ipv4.sin_port = htons(port);
    return socket_address_format(&address);
}

/* The policy's digest covers these too. They are here so that a difference can be read. */
static void add_rules(struct spec *spec, const char *name, const struct ruleset *set)
{
    struct string_list rules = {ruleset_sorted(set), set->count};

    INVARIANT(rules.items != NULL);
    spec_add_part(spec, name,
                  set->count <= RULES_SHOWN_MAX ? string_list_join(rules, " ")
                                                : arena_format("%zu rules", set->count));
    free(rules.items);
}

void spec_add_policy_parts(struct spec *spec)
{
    struct string_list services = {0};
    struct digest policy;

    INVARIANT(digest_policy(&spec->policy, &policy));
    for (size_t i = 0; i < spec->policy.services.count; i++)
        STRING_LIST_ADD(&services, arena_format("%s", service_format(&spec->policy.services.items[i]).text));
    spec_add_part(spec, "mode", policy_mode_words[spec->policy.mode]);
    spec_add_part(spec, "policy", policy.text);
    add_rules(spec, "allow_domains", &spec->policy.allow);
    add_rules(spec, "deny_domains", &spec->policy.deny);
    spec_add_part(spec, "services", string_list_join(services, " "));
    spec_add_part(spec, "learning", spec->policy.enforces ? NULL : "yes");
    spec_add_part(spec, "upstream_proxy", upstream_url(&spec->policy.upstream).text);
}

static void add_number(struct spec *spec, const char *name, uint64_t number)
{
    spec_add_part(spec, name, number ? arena_format("%llu", (unsigned long long)number) : NULL);
}

static int compare_texts(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static void add_settings(struct spec *spec)
{
    const struct settings *settings = &spec->settings;
    struct string_list blocked = {0};

    add_number(spec, "memory", settings->resources.memory);
    spec_add_part(spec, "cpus",
                  settings->resources.millicpus ? arena_format("%g", settings->resources.millicpus / 1000.0)
                                                : NULL);
    add_number(spec, "processes", settings->resources.processes);
    add_number(spec, "open_files", settings->resources.open_files);
    add_number(spec, "idle_timeout", settings->idle_timeout);
    add_number(spec, "timeout", settings->command_timeout);
    add_number(spec, "freeze_after", settings->freeze_after);
    spec_add_part(spec, "audit_files", settings->audits_files ? "yes" : NULL);
    spec_add_part(spec, "audit_arguments", settings->audits_arguments ? "yes" : NULL);
    for (size_t i = 0; i < PERMIT_COUNT; i++)
        spec_add_part(spec, arena_format("permit %s", settings_permit_words[i]),
                      settings->permits[i] ? "yes" : NULL);
    for (size_t i = 0; i < settings->blocked.count; i++)
        STRING_LIST_ADD(&blocked, arena_format("\"%s\"", settings->blocked.items[i]));
    if (blocked.count > 0)
        qsort(blocked.items, blocked.count, sizeof *blocked.items, compare_texts);
    spec_add_part(spec, "block_if_contains", string_list_join(blocked, " "));
}

static const char *describe_mount(const struct mount *mount)
{
    if (mount->access == MOUNT_TMPFS)
        return arena_format("(tmpfs of %llu bytes):%s", (unsigned long long)mount->size, mount->target);
    return arena_format("%s:%s%s", mount->is_private ? "(private)" : mount->source, mount->target,
                        mount->access == MOUNT_WRITABLE ? "" : ":ro");
}

void spec_add_common_parts(struct spec *spec)
{
    struct string_list mounts = {0};
    struct string_list ports = {0};
    const char *policy_file = spec->policy_path ? path_real(spec->policy_path) : NULL;

    spec_add_policy_parts(spec);
    add_settings(spec);
    spec_add_part(spec, "metrics", spec->has_metrics ? socket_address_format(&spec->metrics).text : NULL);
    spec_add_part(spec, "audit log", spec->audit_path);
    spec_add_part(spec, "gateway", spec->gateway ? spec->gateway->url : NULL);
    spec_add_part(spec, "user", spec->user);
    spec_add_part(spec, "tools", spec->has_tools ? "yes" : NULL);

    /*
     * Git's guards are left out: a repository that the sandbox has made since must not turn it into another.
     */
    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];
        if (policy_file && strcmp(mount->source, policy_file) == 0)
            spec_add_part(spec, "read-only policy file", policy_file);
        if (!mount->is_guard)
            STRING_LIST_ADD(&mounts, describe_mount(mount));
    }
    spec_add_part(spec, "mounts", string_list_join(mounts, " "));
    for (size_t i = 0; i < spec->port_count; i++)
        STRING_LIST_ADD(&ports, arena_format("%s:%u", spec_outside_address(spec, spec->ports[i].outside).text,
                                             spec->ports[i].inside));
    spec_add_part(spec, "published ports", string_list_join(ports, " "));

    /* Values and arguments can be secrets, so only their digests are stored. */
    for (size_t i = 0; i < spec->variables.count; i++) {
        struct slice value = slice_of(spec->variables.items[i]);
        struct slice name = slice_cut(&value, '=');
        spec_add_part(spec, arena_format("variable %.*s", SLICE_ARGS(name)),
                      digest_text(spec->variables.items[i]));
    }
    if (spec->background_command.count > 0)
        spec_add_part(spec, "command", digest_text(string_list_join(spec->background_command, "\x1f")));
}

const char *spec_digest(const struct spec *spec)
{
    char *canonical = json_dumps(spec->parts, JSON_COMPACT | JSON_SORT_KEYS);

    INVARIANT(canonical != NULL);
    const char *digest = digest_text(canonical);
    free(canonical);
    return digest;
}

static const char *shown(const json_t *parts, const char *name)
{
    const char *value = json_text(parts, name);

    if (slice_starts_with(slice_of(value), "sha256:"))
        return arena_format("%.19s", value);
    return value[0] ? value : "none";
}

void spec_tell_differences(const struct spec *spec, const json_t *record)
{
    json_t *before = json_object_get(record, "parts");
    json_t *both = json_copy(spec->parts);
    const char *name;
    json_t *value;

    json_object_update_missing(both, before);
    json_object_foreach (both, name, value) {
        if (strcmp(json_text(before, name), json_text(spec->parts, name)) != 0)
            message_from(arena_format("  %s", name), "has %s, wanted %s", shown(before, name),
                         shown(spec->parts, name));
    }
    json_decref(both);
}

void spec_free(struct spec *spec)
{
    if (spec->has_private_workspace)
        workspace_tidy(spec->workspace);
    settings_free(&spec->settings);
    policy_free(&spec->policy);
    json_decref(spec->parts);
}
