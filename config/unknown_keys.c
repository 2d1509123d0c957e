#include "config/unknown_keys.h"

#include "base/spelling.h"
#include "config/block.h"
#include "config/deerflow_keys.h"

static bool is_typo_of(struct slice word, const char *name)
{
    return spelling_distance(word, name) <= 2;
}

/* A limit or a tripwire must not be lost to a typing error. */
static bool is_typo_of_a_setting(struct slice word)
{
    struct block top = block_named(NULL);

    for (size_t i = 0; i < top.count; i++) {
        /* Other programs' keys, such as "runs", are as near to a name that short. */
        if (!top.keys[i]->follows_network && strcmp(top.names[i], "run") != 0 &&
            spelling_distance(word, top.names[i]) <= 1)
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

/* The usual marks of a key that is there for an alias, an editor or a reader. */
static bool is_set_aside(const struct config_field *unknown)
{
    struct slice word = unknown->key->text;

    return unknown->value->holds_anchor || slice_starts_with(word, "x-") || slice_span(word, "._") > 0 ||
           slice_equals(word, "$schema");
}

static void warn(struct problems *warnings, const struct node *unknown)
{
    for (const struct key *key = keys; key < keys + key_count; key++) {
        if (key->block && slice_equals(unknown->text, key->name)) {
            problems_add(warnings, unknown->place, "the key \"%s\" is ignored here: indent it under \"%s:\"",
                         key->name, key->block);
            return;
        }
        if (!key->name && slice_equals(unknown->text, key->flag)) {
            problems_add(warnings, unknown->place, "the key \"%s\" is ignored: give the flag --%s instead",
                         key->flag, key->flag);
            return;
        }
    }
    problems_add(warnings, unknown->place,
                 "the key \"%.*s\" is ignored, as Postern does not know it: remove it, or put x- in front",
                 EXCERPT(unknown->text));
}

/*
 * An unknown key may be another program's, so the file still loads. But a deny list or a mode that has lost
 * its indentation is a mistake. A key that an alias refers to is there for that.
 */
static void check(struct config *config, const struct config_field *unknown, const char *const *names,
                  bool is_under_sandbox)
{
    struct slice word = unknown->key->text;

    if (problems_add_no_break_space(word, config->problems, unknown->key->place) ||
        unknown->value->is_referred_to || deerflow_keys_has(unknown, is_under_sandbox))
        return;
    if (is_typo_of(word, "network") || is_typo_of_a_setting(word))
        config_refuse_unknown_key(config, unknown, names);
    else if (network_key_meant_by(unknown))
        problems_add(config->problems, unknown->key->place,
                     "\"%s\" belongs in the network block: indent it under \"network:\"",
                     network_key_meant_by(unknown));
    else if (config->warnings && !is_set_aside(unknown))
        warn(config->warnings, unknown->key);
}

void unknown_keys_check_top(struct config *config, const struct config_field *unknown_key,
                            const char *const *names)
{
    check(config, unknown_key, names, false);
}

void unknown_keys_check_under_sandbox(struct config *config, const struct config_field *unknown_key,
                                      const char *const *names)
{
    check(config, unknown_key, names, true);
}
