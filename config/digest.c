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

bool digest_policy(const struct policy *policy, struct digest *digest)
{
    struct hashing_sink hashing = {.sink.take = hash_text, .hash = sha256_begin()};

    keys_describe(policy, NULL, &hashing.sink);
    *digest = sha256_end(&hashing.hash);
    return !hashing.sink.has_failed;
}
