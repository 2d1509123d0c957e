#include "policy/base_rules.h"

bool base_rules_are_empty(const struct base_rules *rules)
{
    return rules->deny.count == 0 && !rules->has_only;
}

bool base_rules_forbid(const struct base_rules *rules, const struct target *target)
{
    if (target->is_literal)
        return rules->has_only;
    return ruleset_match(&rules->deny, &target->host) ||
           (rules->has_only && !ruleset_match(&rules->only, &target->host));
}

static bool add_text(struct ruleset *set, const char *text)
{
    struct slice name = slice_of(text ? text : "");
    struct rule rule = {.is_wildcard = slice_starts_with(name, "*.")};

    return hostname_parse(slice_after(name, rule.is_wildcard ? 2 : 0), &rule.name) == HOSTNAME_VALID &&
           ruleset_add(set, &rule, 0);
}

/* Adds the rules of `from` that lie wholly within `limit`, or without one, all. */
static bool add_within(struct ruleset *set, const struct ruleset *from, const struct ruleset *limit)
{
    struct hostname sample;

    for (size_t i = 0; i < from->count; i++) {
        bool is_within =
            !limit || (ruleset_sample(from->entries[i], &sample) && ruleset_match(limit, &sample));

        if (is_within && !add_text(set, from->entries[i]->text))
            return false;
    }
    return true;
}

/* Two rules are either apart, or one lies within the other. */
bool base_rules_add(struct base_rules *rules, const struct base_rules *more)
{
    struct ruleset both = {0};

    if (!add_within(&rules->deny, &more->deny, NULL))
        return false;
    if (!more->has_only)
        return true;
    bool is_added = add_within(&both, &more->only, rules->has_only ? &rules->only : NULL) &&
                    add_within(&both, &rules->only, &more->only);
    ruleset_free(&rules->only);
    rules->only = both;
    rules->has_only = true;
    return is_added;
}

json_t *base_rules_to_json(const struct base_rules *rules)
{
    return json_pack("{so so sb}", "deny", ruleset_to_json(&rules->deny, SIZE_MAX), "only",
                     ruleset_to_json(&rules->only, SIZE_MAX), "has_only", rules->has_only);
}

static bool add_list(struct ruleset *set, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!add_text(set, json_string_value(json_array_get(list, i))))
            return false;
    }
    return json_is_array(list);
}

bool base_rules_from_json(const json_t *object, struct base_rules *rules)
{
    rules->has_only = !json_is_false(json_object_get(object, "has_only"));
    return add_list(&rules->deny, json_object_get(object, "deny")) &&
           add_list(&rules->only, json_object_get(object, "only"));
}

void base_rules_free(struct base_rules *rules)
{
    ruleset_free(&rules->deny);
    ruleset_free(&rules->only);
    *rules = (struct base_rules){0};
}
