#include "config/policy_file.h"

#include "base/spelling.h"
#include "config/block.h"

#define SANDBOX_KEY "sandbox"

static bool is_typo_of(struct slice word, const char *name)
{
    return spelling_distance(word, name) <= 2;
}

/* A limit or a tripwire must not be lost to a typing error. */
static bool is_typo_of_a_setting(struct slice word)
{
    struct block top = block_named(NULL);

    for (size_t i = 0; i < top.count; i++) {
        if (!top.keys[i]->follows_network && spelling_distance(word, top.names[i]) <= 1)
            return true;
    }
    return slice_equals(word, "block_if_contains");
}

/* The key of the `network` block that this one seems to be, or NULL. */
static const char *network_key_meant_by(const struct config_field *unknown)
{
    struct slice word = unknown->key->text;
    struct block network = block_named("network");
    const char *list = block_list_meant_by(word);
    const char *nearest = list ? list : spelling_nearest(word, network.names);
    bool is_sequence = unknown->value->kind == NODE_SEQUENCE;

    if (slice_equals(word, "services") && !is_sequence)
        return NULL; /* Compose and others have a block of that name */
    if (slice_equals_nocase(word, nearest) || (list && strcmp(list, "deny_domains") == 0 && is_sequence))
        return nearest;
    if (is_typo_of(slice_tail(word, '_'), "domains") || is_typo_of(word, "allow_domains") ||
        is_typo_of(word, "deny_domains"))
        return nearest;
    return NULL;
}

/*
 * Keys outside `network` may be another program's, and are ignored. But a deny list or a mode that has lost
 * its indentation must not be dropped in silence. A key that an alias refers to is there for that.
 */
static void check_unknown_key(struct config *config, const struct config_field *unknown,
                              const char *const *names)
{
    struct slice word = unknown->key->text;

    if (problems_add_no_break_space(word, config->problems, unknown->key->place) ||
        unknown->value->is_referred_to)
        return;
    if (is_typo_of(word, "network") || is_typo_of_a_setting(word))
        config_refuse_unknown_key(config, unknown, names);
    else if (network_key_meant_by(unknown))
        problems_add(config->problems, unknown->key->place,
                     "\"%s\" belongs in the network block: indent it under \"network:\"",
                     network_key_meant_by(unknown));
}

static void read_document(struct config *config, const struct document *document,
                          struct configuration *configuration)
{
    const struct block ours = block_named(NULL);
    struct block with_sandbox = ours;
    struct config_field top[BLOCK_KEYS_MAX];
    struct config_field nested[BLOCK_KEYS_MAX];
    const struct config_field *sandbox = &top[ours.count];
    const size_t network = 0; /* the table's first row */

    with_sandbox.names[ours.count] = SANDBOX_KEY;
    config_block(config, &(struct config_field){"the file", .value = document->root}, with_sandbox.names, top,
                 check_unknown_key);
    config_block(config, sandbox, ours.names, nested, check_unknown_key);
    if (top[network].key && nested[network].key)
        problems_add(config->problems, top[network].key->place,
                     "there is another network block under \"" SANDBOX_KEY "\", on line %u: keep one",
                     nested[network].key->place.line);
    configuration->is_under_sandbox = sandbox->key && !top[network].key;

    bool has_our_keys = sandbox->key || top[network].key;

    for (size_t i = 0; i < ours.count; i++) {
        const struct key *key = ours.keys[i];

        has_our_keys |= top[i].key && !key->follows_network;
        if (key->follows_network)
            block_read_key(config, key, configuration->is_under_sandbox ? &nested[i] : &top[i],
                           configuration);
        else if (top[i].key && nested[i].key)
            problems_add(config->problems, top[i].key->place,
                         "\"%s\" is under \"" SANDBOX_KEY "\" too, on line %u: keep one", key->name,
                         nested[i].key->place.line);
        else
            block_read_key(config, key, top[i].key ? &top[i] : &nested[i], configuration);
    }
    if (!has_our_keys && config->problems->count == 0)
        problems_add(config->problems, (struct place){1, 1},
                     "the file has no network block: start one with \"network:\", then \"  allow_domains:\"");
}

bool policy_file_parse(struct slice bytes, struct config *config, struct configuration *configuration)
{
    struct document document;

    document_parse(bytes, &document, config->problems);
    read_document(config, &document, configuration);
    document_free(&document);
    return config->problems->count == 0;
}
