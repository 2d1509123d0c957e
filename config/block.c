#include "config/block.h"

#include "base/spelling.h"
#include "config/scalar_types.h"

struct block block_named(const char *name)
{
    struct block block = {0};

    for (const struct key *key = keys; key < keys + key_count; key++) {
        if (!keys_is_in_block(key, name))
            continue;
        INVARIANT(block.count + 1 < BLOCK_KEYS_MAX);
        block.keys[block.count] = key;
        block.names[block.count++] = key->name;
    }
    return block;
}

/* By spelling alone, "blocked_domains" is nearest to the list that does the opposite. */
const char *block_list_meant_by(struct slice word)
{
    static const char *const denying[] = {"den", "block", "black", "disallow", "forbid", "exclude"};
    static const char *const allowing[] = {"allow", "white", "domains"};

    for (size_t i = 0; i < COUNT_OF(denying); i++) {
        if (slice_equals_nocase(slice_first(word, strlen(denying[i])), denying[i]))
            return "deny_domains";
    }
    for (size_t i = 0; i < COUNT_OF(allowing); i++) {
        if (slice_equals_nocase(slice_first(word, strlen(allowing[i])), allowing[i]))
            return "allow_domains";
    }
    return NULL;
}

static void refuse_in_network(struct config *config, const struct config_field *unknown,
                              const char *const *names)
{
    struct slice word = unknown->key->text;
    struct block limits = block_named("limits");
    const char *limit = spelling_nearest(word, limits.names);

    if (slice_equals(word, limit))
        problems_add(config->problems, unknown->key->place,
                     "\"%s\" belongs in the limits block: indent it under \"limits:\"", limit);
    else if (block_list_meant_by(word))
        problems_add(config->problems, unknown->key->place, "unknown key \"%.*s\": did you mean \"%s\"?",
                     EXCERPT(word), block_list_meant_by(word));
    else
        config_refuse_unknown_key(config, unknown, names);
}

static void read_block(struct config *config, const char *name, const struct config_field *field,
                       struct configuration *configuration)
{
    struct block block = block_named(name);
    struct config_field found[BLOCK_KEYS_MAX];

    config_block(config, field, block.names, found,
                 strcmp(name, "network") == 0 ? refuse_in_network : config_refuse_unknown_key);
    for (size_t i = 0; i < block.count; i++)
        block_read_key(config, block.keys[i], &found[i], configuration);
}

static void check_blank(struct config *config, const struct key *key, const struct config_field *field,
                        bool is_under_sandbox)
{
    bool is_excused = is_under_sandbox && key->may_be_null_in_deerflow && field->value->kind == NODE_NULL;

    if (key->needs_value && !key->type->is_list && !is_excused)
        config_refuse_blank(config, field);
    else if (config->warnings && !key->type->is_list)
        problems_add(config->warnings, field->key->place,
                     "%s has no value, so its default applies: write one, or remove the key", key->name);
    else if (config->warnings && key->needs_value)
        problems_add(config->warnings, field->key->place,
                     "%s has no value, so it refuses nothing: list what it should, or write []", key->name);
}

void block_read_key(struct config *config, const struct key *key, const struct config_field *field,
                    struct configuration *configuration)
{
    void *value = keys_value(key, configuration);

    if (!field->value || !value)
        return;
    configuration->is_given[key - keys] |= config_is_given(field);
    if (key->type == &type_block) {
        read_block(config, key->name, field, configuration);
        return;
    }
    /* On the channel, null is how a key says that it is not set. */
    if (config_is_blank(field) && !config->is_literal)
        check_blank(config, key, field, configuration->is_under_sandbox);
    key->type->read(config, key, field, value);
}
