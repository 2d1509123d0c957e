#include "config/policy_file.h"

#include "config/block.h"
#include "config/unknown_keys.h"

#define SANDBOX_KEY "sandbox"

static void read_beside_network(struct config *config, const struct key *key, const struct config_field *top,
                                const struct config_field *nested, struct configuration *configuration)
{
    const struct config_field *elsewhere = configuration->is_under_sandbox ? top : nested;

    block_read_key(config, key, configuration->is_under_sandbox ? nested : top, configuration);
    if (elsewhere->key && config->warnings)
        problems_add(config->warnings, elsewhere->key->place,
                     "the key \"%s\" is ignored here: move it %s \"" SANDBOX_KEY ":\"", key->name,
                     configuration->is_under_sandbox ? "under" : "out of");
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
                 unknown_keys_check_top);
    config_block(config, sandbox, ours.names, nested, unknown_keys_check_under_sandbox);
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
            read_beside_network(config, key, &top[i], &nested[i], configuration);
        else if (top[i].key && nested[i].key)
            problems_add(config->problems, top[i].key->place,
                         "\"%s\" is under \"" SANDBOX_KEY "\" too, on line %u: keep one", key->name,
                         nested[i].key->place.line);
        else
            block_read_key(config, key, top[i].key ? &top[i] : &nested[i], configuration);
    }
    if (!has_our_keys && config->problems->count == 0)
        problems_add(config->problems, (struct place){1, 1},
                     "the file has no network block: start one with \"network:\", then \"  allow_domains:\". "
                     "Options such as tools and hide go under \"run:\"");
}

bool policy_file_parse(struct slice bytes, struct config *config, struct configuration *configuration)
{
    struct document document;

    document_parse(bytes, &document, config->problems);
    read_document(config, &document, configuration);
    document_free(&document);
    return config->problems->count == 0;
}
