#include "config/base_policy.h"

#include "base/notice.h"
#include "config/address_types.h"
#include "config/keys.h"
#include "config/scalar_types.h"
#include "config/source_file.h"

#include <errno.h>
#include <sys/stat.h>

#define UNSEEN_NAMED_MAX 5

static const char *const feature_words[] = {"learning", "open",           "host_ports",
                                            "services", "upstream_proxy", NULL};

/* A restriction that is blank would otherwise be lost without a word. */
static bool is_given(struct config *config, const struct config_field *field)
{
    if (config_is_blank(field))
        problems_add(config->problems, field->key->place, "%s has no value: give one, or remove the key",
                     field->name);
    return field->value && !config_is_blank(field);
}

static void read_rules(struct config *config, const struct config_field *field, struct ruleset *set)
{
    for (const struct node *item = is_given(config, field) ? config_list(config, field) : NULL; item;
         item = item->next) {
        struct config_field entry = {"a rule", .value = item};
        struct slice text;
        struct rule rule;

        config_refuse_blank(config, &entry);
        if (config_text(config, &entry, &text) && rule_parse(text, &rule, config->problems, item->place) &&
            !ruleset_add(set, &rule, item->place.line))
            problems_add(config->problems, item->place, "out of memory");
    }
}

/* A cap takes the values that its key takes in a policy file. */
static void read_caps(struct config *config, const struct config_field *block, struct base_policy *base)
{
    static const char *const names[] = {
        "temporary_grant_ttl", "upload_limit", "memory", "cpus", "processes", NULL};
    void *const values[] = {&base->temporary_grant_ttl, &base->upload_limit, &base->resources.memory,
                            &base->resources.millicpus, &base->resources.processes};
    struct config_field found[COUNT_OF(values)];

    config_block(config, block, names, found, config_refuse_unknown_key);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        const struct key *key = keys_find(i < 2 ? "network" : "resources", names[i]);

        if (is_given(config, &found[i]))
            key->type->read(config, key, &found[i], values[i]);
    }
}

static void read_document(struct config *config, const struct node *root, struct base_policy *base)
{
    enum {
        VERSION,
        DENY,
        ONLY,
        ADDRESSES,
        FORBID,
        CAPS,
        COUNT
    };
    static const char *const names[] = {
        "version", "deny_domains", "only_domains", "deny_addresses", "forbid", "caps", NULL};
    struct config_field found[COUNT];
    uint32_t version = 0;

    config_block(config, &(struct config_field){"a base policy", .value = root}, names, found,
                 config_refuse_unknown_key);
    if (!config_is_given(&found[VERSION]))
        problems_add(config->problems, (struct place){1, 1},
                     "a base policy needs \"version: 1\", so that an emptied file is noticed");
    config_number(config, &found[VERSION], 1, BASE_POLICY_VERSION, &version);
    read_rules(config, &found[DENY], &base->rules.deny);
    read_rules(config, &found[ONLY], &base->rules.only);
    base->rules.has_only = found[ONLY].value != NULL;
    if (is_given(config, &found[ADDRESSES]))
        type_ranges.read(config, keys_find("network", "deny_addresses"), &found[ADDRESSES],
                         &base->denied_addresses);
    for (const struct node *item = is_given(config, &found[FORBID]) ? config_list(config, &found[FORBID])
                                                                    : NULL;
         item; item = item->next) {
        unsigned feature = config_word(config, &(struct config_field){"an entry of forbid", .value = item},
                                       feature_words, FEATURE_COUNT);

        if (feature < FEATURE_COUNT)
            base->forbids[feature] = true;
    }
    is_given(config, &found[CAPS]);
    read_caps(config, &found[CAPS], base);
}

bool base_policy_parse(const char *name, struct slice text, struct base_policy *base, struct error *error)
{
    struct problems *problems = calloc(1, sizeof *problems);
    struct document document;

    *base = (struct base_policy){name};
    if (!problems)
        return error_add(error, "out of memory");
    document_parse(text, &document, problems);
    read_document(&(struct config){problems, config_no_variables}, document.root, base);
    document_free(&document);
    bool is_valid = problems_report(problems, name, error);
    free(problems);
    if (!is_valid)
        base_policy_free(base);
    return is_valid;
}

void base_policy_free(struct base_policy *base)
{
    base_rules_free(&base->rules);
    type_ranges.release(&base->denied_addresses);
}

bool base_policy_read_file(const char *path, struct slice *text, struct error *error)
{
    struct stat status;
    size_t length = 0;

    *text = (struct slice){0};
    if (lstat(path, &status) != 0 && errno == ENOENT)
        return true;
    char *bytes = source_file_read(path, &length);
    if (!bytes)
        return error_add(error, "cannot read the base policy %s: %s", path, strerror(errno));
    if (length <= BASE_POLICY_SIZE_MAX)
        *text = (struct slice){arena_copy((struct slice){bytes, length}), length};
    free(bytes);
    return text->data || error_add(error, "the base policy %s has more than 1 MiB", path);
}

/* Without a sidecar nothing would be enforced. */
static bool check_features(const struct base_policy *base, const struct policy *policy,
                           const struct settings *settings, struct error *error)
{
    static const char *const uses[] = {"learning (--learn, or enforce: false)", "mode: open", "host ports",
                                       "services, and so --ssh", "an upstream_proxy"};
    bool needs_sidecar =
        !base_rules_are_empty(&base->rules) || base->denied_addresses.count > 0 || base->upload_limit > 0;
    const bool is_used[] = {!policy->enforces, policy->mode == POLICY_OPEN,
                            policy->inside.host_ports.count > 0,
                            policy->services.count > 0 || (settings && settings->ssh_hosts.count > 0),
                            policy->upstream_proxy.port != 0};
    bool is_right = true;

    for (size_t i = 0; i < FEATURE_COUNT; i++) {
        if (is_used[i] && (base->forbids[i] || (i == FEATURE_OPEN && needs_sidecar)))
            is_right = error_add(error, "the base policy %s forbids %s", base->name, uses[i]);
    }
    if (policy->upstream_proxy.connects_by_name && base->denied_addresses.count > 0)
        is_right = error_add(
            error, "the base policy %s denies addresses, which connect_by: name would not check", base->name);
    return is_right;
}

/* 0 is no limit. */
static uint64_t capped(const struct base_policy *base, const char *key, uint64_t value, uint64_t cap)
{
    if (cap > 0 && value > cap && key)
        notice("the base policy %s lowers %s to its cap", base->name, key);
    return cap > 0 && (value == 0 || value > cap) ? cap : value;
}

static void apply_caps(const struct base_policy *base, struct policy *policy, struct resources *resources)
{
    policy->temporary_grant_ttl =
        (uint32_t)capped(base, NULL, policy->temporary_grant_ttl, base->temporary_grant_ttl);
    policy->upload_limit = capped(base, "upload_limit", policy->upload_limit, base->upload_limit);
    for (size_t i = 0; i < policy->requests.hosts.count; i++) {
        uint64_t *own = &policy->requests.entries[i].upload_limit;

        *own = *own ? capped(base, "a host's upload_limit", *own, base->upload_limit) : 0;
    }
    resources->memory = capped(base, "memory", resources->memory, base->resources.memory);
    resources->millicpus = (uint32_t)capped(base, "cpus", resources->millicpus, base->resources.millicpus);
    resources->processes =
        (uint32_t)capped(base, "processes", resources->processes, base->resources.processes);
}

static void warn_of_useless_rules(const struct base_policy *base, const struct policy *policy)
{
    struct target target = {0};
    size_t count = 0;

    for (size_t i = 0; i < policy->allow.count && count < UNSEEN_NAMED_MAX; i++) {
        if (ruleset_sample(policy->allow.entries[i], &target.host) &&
            base_rules_forbid(&base->rules, &target)) {
            notice("warning: the base policy %s forbids %s%s", base->name,
                   policy->allow.entries[i]->text[0] == '*' ? "some or all of " : "",
                   policy->allow.entries[i]->text);
            count++;
        }
    }
}

bool base_policy_apply(const char *name, struct slice text, struct policy *policy, struct settings *settings,
                       struct error *error)
{
    struct base_policy base;

    if (!text.data)
        return true;
    if (!base_policy_parse(name, text, &base, error))
        return error_add(error, "nothing starts while the base policy has a mistake");
    bool is_applied = check_features(&base, policy, settings, error);
    if (is_applied && !(base_rules_add(&policy->base, &base.rules) &&
                        address_types_add_ranges(&policy->denied_addresses, base.denied_addresses)))
        is_applied = error_add(
            error, "the base policy %s and the policy have too many rules or ranges together", name);
    if (is_applied) {
        apply_caps(&base, policy, settings ? &settings->resources : &(struct resources){0});
        warn_of_useless_rules(&base, policy);
    }
    base_policy_free(&base);
    return is_applied;
}

bool base_policy_apply_own(struct policy *policy, struct settings *settings, struct error *error)
{
    struct slice text;

    return base_policy_read_file(BASE_POLICY_FILE, &text, error) &&
           base_policy_apply(BASE_POLICY_FILE, text, policy, settings, error);
}
