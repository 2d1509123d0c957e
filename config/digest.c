#include "config/digest.h"

#include "config/keys.h"
#include "config/scalar_types.h"

struct hashing_sink {
    struct key_sink sink; /* first, so that its address is this struct's */
    struct sha256 hash;
};

/* Stored digests must outlast releases, so these bytes never change. The NULs keep the fields apart. */
static void hash_text(struct key_sink *sink, const struct key *key, const char *suffix, const char *text)
{
    struct sha256 *hash = &((struct hashing_sink *)sink)->hash;

    if (key->type == &type_boolean)
        text = strcmp(text, "true") == 0 ? "1" : "0";
    sha256_add(hash, slice_of(key->digest_name ? key->digest_name : key->name));
    sha256_add(hash, (struct slice){suffix, strlen(suffix) + 1});
    sha256_add(hash, (struct slice){text, strlen(text) + 1});
}

static void hash_base_rules(struct sha256 *hash, const char *label, const struct ruleset *rules)
{
    struct string_list texts = {0};
    struct arena_mark mark = arena_mark();

    for (size_t i = 0; i < rules->count; i++)
        STRING_LIST_ADD(&texts, rules->entries[i]->text);
    sha256_add(hash,
               slice_of(arena_format("%s %s\n", label, string_list_join(string_list_sorted(texts), " "))));
    arena_release(mark);
}

struct digest digest_base_rules(const struct base_rules *rules)
{
    struct sha256 hash = sha256_begin();

    hash_base_rules(&hash, "deny", &rules->deny);
    hash_base_rules(&hash, rules->has_only ? "only" : "any", &rules->only);
    return sha256_end(&hash);
}

bool digest_policy(const struct policy *policy, struct digest *digest)
{
    struct hashing_sink hashing = {.sink.take = hash_text, .hash = sha256_begin()};

    keys_describe(policy, NULL, &hashing.sink);
    if (!base_rules_are_empty(&policy->base))
        sha256_add(&hashing.hash, slice_of(digest_base_rules(&policy->base).text));
    *digest = sha256_end(&hashing.hash);
    return !hashing.sink.has_failed;
}
