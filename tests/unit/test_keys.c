/* Walks the table of keys, so that a new key cannot be forgotten in any of the things that follow from it. */

#include <getopt.h>
#include <inttypes.h>

#include "base/json.h"
#include "channel/channel.h"
#include "config/address_types.h"
#include "config/digest.h"
#include "config/network_types.h"
#include "config/policy_file.h"
#include "config/policy_json.h"
#include "config/request_type.h"
#include "config/sandbox_types.h"
#include "config/scalar_types.h"
#include "config/schema.h"
#include "config/secret_type.h"
#include "config/upstream_proxy_type.h"
#include "program/key_flags.h"
#include "sandbox/spec_digest.h"
#include "tests/unit/support.h"

/* One value that is not the default, as a file and as a flag write it. */
struct example {
    const char *yaml;
    const char *argument;
};

static struct example both(const char *text)
{
    return (struct example){text, text};
}

static struct example example_for(const struct key *key)
{
    static const struct {
        const struct key_type *type;
        struct example example;
    } fixed[] = {
        {&type_seconds, {"2m", "120"}},
        {&type_size, {"32 MiB", "32m"}},
        {&type_cpus, {"0.5", "0.5"}},
        {&type_image, {"a/b:1", "a/b:1"}},
        {&type_path, {"/some/path", "/some/path"}},
        {&type_text, {"text", "text"}},
        {&type_user, {"root", "root"}},
        {&type_command, {"[make, test]"}},
        {&type_labels, {"{team: web}", "team=web"}},
        {&type_rules, {"[bücher.example]", "xn--bcher-kva.example"}},
        {&type_services,
         {"[{host: db.test, port: 5432, addresses: [10.0.0.0/24]}]", "db.test:5432=10.0.0.0/24"}},
        {&type_upstream_proxy, {"{url: 'http://proxy.test:3128', username: me, password: $SECRET}"}},
        {&type_requests, {"[{host: Code.Test, allow: [READ]}]", "code.test"}},
        {&type_secrets,
         {"[{name: SECRET, value: $SECRET, hosts: [b.test, a.test]}]", "SECRET@a.test,b.test"}},
        {&type_synthetic_range, {"100.96.0.0/16"}},
        {&type_host_ports, {"[11434]", "11434:11434"}},
        {&type_ranges, {"[11.0.0.64/26, 'fd00::/8']"}},
        {&type_texts, {"[python]", "python"}},
        {&type_environment, {"{A: b}", "A=b"}},
        {&type_mounts, {"[{host_path: /a, container_path: /b}]", "/a:/b"}},
        {&type_tmpfs, {NULL, "/scratch:1m"}},
        {&type_ports, {"[8080]", "8080"}},
    };

    if (key->flag_sets)
        return both(key->flag_sets);
    if (key->type == &type_boolean)
        return both(key->initial ? "false" : "true");
    if (key->type == &type_number)
        return both(arena_format("%" PRIu64, key->maximum));
    if (key->type == &type_word)
        return both(key->words[1]);
    if (key->type == &type_word_set)
        return (struct example){arena_format("[%s]", key->words[1]), key->words[1]};
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (fixed[i].type == key->type)
            return fixed[i].example;
    }
    fail_msg("the type of %s needs an example here", key->name ? key->name : key->flag);
    abort();
}

static bool has_a_value(const struct key *key)
{
    return key->type != &type_block && key->type != &type_version && key->type != &type_boolean_alias;
}

static struct slice label_of(const struct key *key)
{
    return slice_of(key->name ? key->name : key->flag);
}

static const struct key *block_of(const struct key *key)
{
    for (const struct key *block = keys; key->block && block < keys + key_count; block++) {
        if (block->type == &type_block && strcmp(block->name, key->block) == 0)
            return block;
    }
    return NULL;
}

/* The key's line, inside its blocks. */
static const char *yaml_of(const struct key *key)
{
    const char *text = arena_format("%s: %s", key->name, example_for(key).yaml);

    while ((key = block_of(key)))
        text = arena_format("%s: {%s}", key->name, text);
    return text;
}

static const char *look_up(const char *name)
{
    return strcmp(name, "SECRET") == 0 ? "s3cret" : NULL;
}

static void read_file(const char *text, struct spec *spec)
{
    static struct problems problems;
    struct configuration configuration = {.policy = &spec->policy, .settings = &spec->settings};

    *spec = (struct spec){0};
    keys_init_policy(&spec->policy);
    CHECK(policy_file_parse(slice_of(text), &(struct config){&problems, look_up}, &configuration),
          slice_of(text));
}

static void read_flag(const struct key *key, struct spec *spec)
{
    struct policy_source source = {0};
    struct key_flags all =
        key_flags_add((const struct flag[]){{0}}, KEY_FLAGS_HELP, GROUP_ONE_COMMAND, &source);
    char *argv[] = {arena_string("test"), arena_format("--%s", key->flag),
                    arena_string(example_for(key).argument), NULL};
    struct error error = {0};

    *spec = (struct spec){0};
    optind = 1;
    CHECK(strstr(all.help, arena_format("  --%s ", key->flag)) ||
              strstr(all.help, arena_format("  --%s\n", key->flag)),
          label_of(key));
    CHECK(flags_parse(key->flag_sets ? 2 : 3, argv, all.flags, all.help, NULL) == FLAGS_RUN, label_of(key));
    CHECK(policy_source_load(&source, &(struct configuration){&spec->policy, &spec->settings}, &error),
          error_lines(&error));
}

static void read_example(const struct key *key, struct spec *spec)
{
    if (!key->name)
        read_flag(key, spec);
    else if (key->follows_network)
        read_file(arena_format("network: {}\n%s", yaml_of(key)), spec);
    else
        read_file(yaml_of(key), spec);
}

/* Frees the spec. */
static const char *sandbox_digest(struct spec *spec)
{
    const char *digest = spec_digest_of(spec_digest_parts(spec));

    keys_free_policy(&spec->policy);
    return digest;
}

TEST(each_row_is_complete_and_unique)
{
    struct string_list seen = {0};

    for (const struct key *key = keys; key < keys + key_count; key++) {
        const char *path = key->name ? arena_format("%s.%s", key->block ? key->block : "", key->name) : NULL;

        CHECK(key->help && (key->name || key->flag) && (!key->block || block_of(key)), label_of(key));
        CHECK(!key->flag || !key->flag_argument != !key->flag_sets, label_of(key));
        CHECK(!path || !string_list_has(seen, path), label_of(key));
        CHECK(!key->flag || !string_list_has(seen, key->flag), label_of(key));
        STRING_LIST_ADD(&seen, path);
        STRING_LIST_ADD(&seen, key->flag);
    }
}

/* The keys that count once resolved are changed one by one in tests/e2e/test_sandboxes.py. */
TEST(each_key_changes_the_sandbox_digest_in_its_own_way)
{
    struct string_list digests = {0};
    struct string_list resolved = {0};
    struct spec spec;

    read_file("network: {}", &spec);
    STRING_LIST_ADD(&digests, sandbox_digest(&spec));
    for (const struct key *key = keys; key < keys + key_count; key++) {
        if (!has_a_value(key))
            continue;
        read_example(key, &spec);
        const char *digest = sandbox_digest(&spec);
        if (key->counts_once_resolved)
            STRING_LIST_ADD(&resolved, key->flag ? key->flag : key->name);
        else
            CHECK(!string_list_has(digests, digest), label_of(key));
        STRING_LIST_ADD(&digests, digest);
    }
    assert_string_equal(
        string_list_join(resolved, " "),
        "preset token-file publish publish-address metrics image workspace mount tmpfs audit name command");
}

TEST(each_flag_means_what_its_key_means)
{
    for (const struct key *key = keys; key < keys + key_count; key++) {
        struct spec from_file;
        struct spec from_flag;

        if (!key->flag)
            continue;
        read_example(key, &from_file);
        read_flag(key, &from_flag);
        CHECK(strcmp(sandbox_digest(&from_file), sandbox_digest(&from_flag)) == 0, label_of(key));
    }
}

static const char *policy_digest(const struct policy *policy)
{
    struct digest digest;

    assert_true(digest_policy(policy, &digest));
    return arena_string(digest.text);
}

/* Digests compare the lists. Once those are freed, every other byte of the two policies must be the same. */
TEST(each_policy_key_changes_the_policy_digest_and_crosses_the_channel)
{
    struct string_list digests = {0};
    static struct spec sent;
    static struct policy received;

    read_file("network: {}", &sent);
    STRING_LIST_ADD(&digests, policy_digest(&sent.policy));
    for (const struct key *key = keys; key < keys + key_count; key++) {
        struct error error = {0};

        if (!has_a_value(key) || key->group != GROUP_POLICY)
            continue;
        read_example(key, &sent);
        const char *digest = policy_digest(&sent.policy);
        CHECK(!string_list_has(digests, digest), label_of(key));
        STRING_LIST_ADD(&digests, digest);

        json_t *message = channel_write_policy(&sent.policy);
        CHECK(channel_read_policy(message, &received, &error), error_lines(&error));
        json_decref(message);
        CHECK(strcmp(policy_digest(&received), digest) == 0, label_of(key));
        keys_free_policy(&sent.policy);
        keys_free_policy(&received);
        CHECK(is_same((struct slice){(char *)&sent.policy, sizeof received},
                      (struct slice){(char *)&received, sizeof received}),
              label_of(key));
    }
}

static const json_t *schema_of(const json_t *top, const struct key *key)
{
    return key ? json_object_get(json_object_get(schema_of(top, block_of(key)), "properties"), key->name)
               : top;
}

TEST(each_key_is_in_the_schema)
{
    json_t *schema = schema_make();
    const json_t *top = json_object_get(json_object_get(schema, "definitions"), "settings");

    for (const struct key *key = keys; key < keys + key_count; key++)
        CHECK(!key->name || strcmp(json_text(schema_of(top, key), "description"), key->help) == 0,
              label_of(key));
    json_decref(schema);
}

static void null_restriction_does_not_cross_the_channel(void **state)
{
    static const char *const blocks[] = {
        "{\"deny_domains\": [null]}",
        "{\"services\": [{\"host\": \"a.test\", \"port\": 22, \"addresses\": null}]}",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        json_t *block = json_loads(blocks[i], 0, NULL);
        struct error error = {0};
        struct policy policy;

        assert_non_null(block);
        assert_false(policy_json_read(block, &policy, &error));
        error_clear(&error);
        json_decref(block);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_row_is_complete_and_unique),
        cmocka_unit_test(each_key_changes_the_sandbox_digest_in_its_own_way),
        cmocka_unit_test(each_flag_means_what_its_key_means),
        cmocka_unit_test(each_policy_key_changes_the_policy_digest_and_crosses_the_channel),
        cmocka_unit_test(each_key_is_in_the_schema),
        cmocka_unit_test(null_restriction_does_not_cross_the_channel),
    };

    setenv("SECRET", look_up("SECRET"), true);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
