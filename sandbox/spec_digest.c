#include "sandbox/spec_digest.h"

#include "base/sha256.h"
#include "config/digest.h"
#include "config/keys.h"
#include "system/path.h"

#define TEXTS_SHOWN_MAX 20
#define DIGEST_SHOWN_LENGTH 19

static void add_part(struct string_list *parts, const char *name, const char *value)
{
    if (value && value[0])
        STRING_LIST_ADD(parts, arena_format("%s=%s", name, arena_printable(value)));
}

void spec_digest_add_part(struct spec *spec, const char *name, const char *value)
{
    add_part(&spec->resolved_parts, name, value);
}

static const char *describe_mount(const struct mount *mount)
{
    if (mount->access == MOUNT_TMPFS)
        return arena_format("(tmpfs of %llu bytes):%s", (unsigned long long)mount->size, mount->target);
    const char *source = mount->git_folder ? mount->git_folder : mount->source;
    return arena_format("%s:%s%s", mount->is_private ? "(private)" : source, mount->target,
                        mount->access == MOUNT_WRITABLE ? "" : ":ro");
}

/* Only what was asked for counts: a repository that the sandbox has made since must not turn it into another.
 */
static void add_mounts(struct spec *spec)
{
    struct string_list policy_files = {0};
    struct string_list mounts = {0};

    for (size_t i = 0; i < spec->mounts.count; i++) {
        const struct mount *mount = &spec->mounts.items[i];

        if (mount->is_policy_file && !string_list_has(policy_files, mount->source))
            STRING_LIST_ADD(&policy_files, mount->source);
        if (!mount->is_guard && !mount->is_implied)
            STRING_LIST_ADD(&mounts, describe_mount(mount));
    }
    spec_digest_add_part(spec, "read-only policy file", string_list_join(policy_files, " "));
    spec_digest_add_part(spec, "mounts", string_list_join(mounts, " "));
}

void spec_digest_add_common_parts(struct spec *spec)
{
    struct string_list ports = {0};

    add_mounts(spec);
    for (size_t i = 0; i < spec->settings.ports.count; i++) {
        struct port_setting port = spec->settings.ports.items[i];

        STRING_LIST_ADD(&ports,
                        arena_format("%s:%u", spec_outside_address(spec, port.outside).text, port.inside));
    }
    spec_digest_add_part(spec, "published ports", string_list_join(ports, " "));
    spec_digest_add_part(spec, "metrics",
                         spec->has_metrics ? socket_address_format(&spec->metrics).text : NULL);
    spec_digest_add_part(spec, "audit log", spec->audit_path);

    /* An argument can be a secret, so only a digest is stored. */
    if (spec->background_command.count > 0)
        spec_digest_add_part(spec, "command",
                             sha256_of(slice_of(string_list_join(spec->background_command, "\x1f"))).text);
}

/* Joins the texts of each key into one part. */
struct part_sink {
    struct key_sink sink; /* first, so that its address is this struct's */
    struct string_list parts;

    const struct key *key;
    const char *suffix;
    struct string_list shown;
    size_t count;
    struct sha256 hash;
};

static void finish_part(struct part_sink *joining)
{
    const struct key *key = joining->key;

    if (!key)
        return;
    bool is_option = key->flag && (!key->name || keys_is_in_block(key, "run"));
    bool is_nested = !is_option && key->block && strcmp(key->block, "network") != 0;
    const char *name = arena_format("%s%s%s%s", is_nested ? key->block : "", is_nested ? "." : "",
                                    is_option ? key->flag : key->name, joining->suffix);

    if (joining->count <= TEXTS_SHOWN_MAX)
        add_part(&joining->parts, name, string_list_join(joining->shown, " "));
    else
        add_part(&joining->parts, name,
                 arena_format("%zu entries, %s", joining->count, sha256_end(&joining->hash).text));
}

static void take_text(struct key_sink *sink, const struct key *key, const char *suffix, const char *text)
{
    struct part_sink *joining = (struct part_sink *)sink;

    if (key != joining->key || strcmp(suffix, joining->suffix) != 0) {
        finish_part(joining);
        *joining = (struct part_sink){
            .sink = *sink, .parts = joining->parts, .key = key, .suffix = suffix, .hash = sha256_begin()};
    }
    sha256_add(&joining->hash, (struct slice){text, strlen(text) + 1});
    if (++joining->count <= TEXTS_SHOWN_MAX)
        STRING_LIST_ADD(&joining->shown, arena_string(text));
}

struct string_list spec_digest_parts(const struct spec *spec)
{
    struct part_sink joining = {.sink.take = take_text,
                                .parts = string_list_last_values(spec->resolved_parts)};

    keys_describe(&spec->policy, &spec->settings, &joining.sink);
    finish_part(&joining);
    INVARIANT(!joining.sink.has_failed);
    if (!base_rules_are_empty(&spec->policy.base))
        add_part(&joining.parts, "base policy", digest_base_rules(&spec->policy.base).text);
    return string_list_sorted(joining.parts);
}

const char *spec_digest_of(struct string_list parts)
{
    return arena_string(sha256_of(slice_of(string_list_join(parts, "\n"))).text);
}

static const char *shown(const char *value)
{
    if (!value)
        return "none";
    const char *digest = strstr(value, "sha256:");
    bool ends_in_digest = digest && strlen(digest) == sizeof(struct digest) - 1;

    return ends_in_digest ? arena_format("%.*s", (int)(digest - value) + DIGEST_SHOWN_LENGTH, value) : value;
}

void spec_digest_report_differences(const char *name, struct string_list present, struct string_list wanted,
                                    struct error *error)
{
    struct string_list both = string_list_sorted(present);
    struct string_list differing = {0};

    string_list_add_all(&both, wanted.items);
    both = string_list_last_values(both);
    for (size_t i = 0; i < both.count; i++) {
        if (!string_list_has(present, both.items[i]) || !string_list_has(wanted, both.items[i]))
            STRING_LIST_ADD(&differing,
                            arena_copy((struct slice){both.items[i], strcspn(both.items[i], "=")}));
    }
    error_add(error, "%s exists, and differs in: %s", name, string_list_join(differing, ", "));
    for (size_t i = 0; i < differing.count; i++) {
        const char *part = differing.items[i];

        error_add_from(error, arena_format("  %s", part), "has %s, wanted %s",
                       shown(string_list_value(present, part)), shown(string_list_value(wanted, part)));
    }
}
