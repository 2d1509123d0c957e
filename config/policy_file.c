#include "config/policy_file.h"

#include "base/spelling.h"

#include <stdio.h>
#include <string.h>

/* Under `sandbox`, the list stops before its last key. */
static const char *const top_keys[] = {"network", "version", "image", SETTINGS_KEYS, "sandbox", NULL};
static const char *const sandbox_keys[] = {"network", "version", "image", SETTINGS_KEYS, NULL};
enum {
    NETWORK,
    VERSION,
    SANDBOX_IMAGE,
    FIRST_SETTING,
    SANDBOX = COUNT_OF(top_keys) - 2,
    OUTER_KEY_COUNT
};

enum {
    ALLOW,
    DENY,
    MODE,
    APPROVAL,
    GRANT_TTL,
    WAIT,
    ECH,
    SYNTHETIC_DNS,
    IMAGE,
    LIMITS,
    ENFORCE,
    SERVICES,
    UPSTREAM_PROXY,
    UPLOAD_LIMIT,
    NETWORK_KEY_COUNT
};
static const char *const network_keys[NETWORK_KEY_COUNT + 1] = {
    [ALLOW] = "allow_domains",
    [DENY] = "deny_domains",
    [MODE] = "mode",
    [APPROVAL] = "approval",
    [GRANT_TTL] = "temporary_grant_ttl",
    [WAIT] = "approval_wait",
    [ECH] = "ech",
    [SYNTHETIC_DNS] = "synthetic_dns",
    [IMAGE] = "proxy_image",
    [LIMITS] = "limits",
    [ENFORCE] = "enforce",
    [SERVICES] = "services",
    [UPSTREAM_PROXY] = "upstream_proxy",
    [UPLOAD_LIMIT] = "upload_limit",
};

enum {
    HOST,
    PORT,
    PROTOCOL,
    ADDRESSES,
    SERVICE_KEY_COUNT
};
static const char *const service_keys[SERVICE_KEY_COUNT + 1] = {"host", "port", "protocol", "addresses"};

enum {
    CONNECTIONS,
    MEMORY,
    HEAD_TIMEOUT,
    CONNECT_TIMEOUT,
    IDLE_TIMEOUT,
    LIMIT_KEY_COUNT
};
static const char *const limit_keys[LIMIT_KEY_COUNT + 1] = {
    [CONNECTIONS] = "connections",         [MEMORY] = "memory_mib",         [HEAD_TIMEOUT] = "head_timeout",
    [CONNECT_TIMEOUT] = "connect_timeout", [IDLE_TIMEOUT] = "idle_timeout",
};

static void read_rules(struct config *config, const struct setting *list, struct policy *policy,
                       struct ruleset *set)
{
    for (const struct node *item = config_list(config, list); item; item = item->next) {
        struct setting entry = {.name = "a rule", .value = item};
        struct slice text;
        if (config_text(config, &entry, &text))
            policy_add_rule(policy, set, text, config->problems, item->place);
    }
}

static void read_image(struct config *config, const struct setting *setting, char image[POLICY_IMAGE_SIZE])
{
    struct slice text;

    if (!config_text(config, setting, &text))
        return;
    if (!policy_is_image_name(text))
        problems_add(config->problems, setting->value->place,
                     "\"%.*s\" is not an image's name: write it like name:tag or name@sha256:...",
                     EXCERPT(text));
    else
        snprintf(image, POLICY_IMAGE_SIZE, "%.*s", SLICE_ARGS(text));
}

static void read_limits(struct config *config, const struct setting *block, struct policy_limits *limits)
{
    struct setting found[LIMIT_KEY_COUNT];

    config_block(config, block, limit_keys, found, config_refuse_unknown_key);
    config_number(config, &found[CONNECTIONS], 1, 1000000, &limits->connections);
    config_number(config, &found[MEMORY], 1, 65536, &limits->memory_mib);
    config_number(config, &found[HEAD_TIMEOUT], 1, 3600, &limits->head_timeout);
    config_number(config, &found[CONNECT_TIMEOUT], 1, 3600, &limits->connect_timeout);
    config_number(config, &found[IDLE_TIMEOUT], 1, 7 * 24 * 3600, &limits->idle_timeout);
}

/* By spelling alone, "blocked_domains" is nearest to the list that does the opposite. */
static const char *list_meant_by(struct slice key)
{
    static const struct {
        const char *start;
        unsigned key;
    } synonyms[] = {{"den", DENY},      {"block", DENY},  {"black", DENY},
                    {"disallow", DENY}, {"forbid", DENY}, {"exclude", DENY},
                    {"allow", ALLOW},   {"white", ALLOW}, {"domains", ALLOW}};

    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (slice_equals_nocase(slice_first(key, strlen(synonyms[i].start)), synonyms[i].start))
            return network_keys[synonyms[i].key];
    }
    return NULL;
}

static void refuse_network_unknown_key(struct config *config, const struct setting *unknown_key,
                                       const char *const *names)
{
    const char *limit = spelling_nearest(unknown_key->key->text, limit_keys);

    if (slice_equals(unknown_key->key->text, limit))
        problems_add(config->problems, unknown_key->key->place,
                     "\"%s\" belongs in the limits block: indent it under \"limits:\"", limit);
    else if (list_meant_by(unknown_key->key->text))
        problems_add(config->problems, unknown_key->key->place, "unknown key \"%.*s\": did you mean \"%s\"?",
                     EXCERPT(unknown_key->key->text), list_meant_by(unknown_key->key->text));
    else
        config_refuse_unknown_key(config, unknown_key, names);
}

static void read_service(struct config *config, const struct node *item, struct services *services)
{
    struct setting found[SERVICE_KEY_COUNT];
    struct service service = {0};
    struct slice text;
    uint32_t port = 0;

    config_block(config, &(struct setting){"a service", .value = item}, service_keys, found,
                 config_refuse_unknown_key);
    if (item->kind != NODE_SCALAR && item->kind != NODE_SEQUENCE &&
        !(config_is_given(&found[HOST]) && config_is_given(&found[PORT])))
        problems_add(config->problems, item->place, "a service needs a host and a port");
    if (config_text(config, &found[HOST], &text))
        service_set_host(&service, text, config->problems, found[HOST].value->place);
    config_number(config, &found[PORT], 1, UINT16_MAX, &port);
    service.port = (uint16_t)port;
    service.protocol =
        config_word(config, &found[PROTOCOL], service_protocol_words, service_usual_protocol(service.port));
    for (const struct node *range = config_list(config, &found[ADDRESSES]); range; range = range->next) {
        if (config_text(config, &(struct setting){"a range", .value = range}, &text))
            service_add_range(&service, text, config->problems, range->place);
    }
    service_add(services, &service, config->problems, item->place);
}

/* Returns whether the block gives a mode. */
static bool read_network(struct config *config, const struct setting *block, struct policy *policy,
                         struct policy_file_notes *notes)
{
    struct setting found[NETWORK_KEY_COUNT];

    config_block(config, block, network_keys, found, refuse_network_unknown_key);
    policy->mode = config_word(config, &found[MODE], policy_mode_words, policy->mode);
    read_rules(config, &found[ALLOW], policy, &policy->allow);
    read_rules(config, &found[DENY], policy, &policy->deny);
    policy->approval = config_word(config, &found[APPROVAL], policy_approval_words, policy->approval);
    config_number(config, &found[GRANT_TTL], POLICY_GRANT_TTL_MIN, POLICY_GRANT_TTL_MAX,
                  &policy->temporary_grant_ttl);
    config_number(config, &found[WAIT], 0, POLICY_WAIT_MAX, &policy->approval_wait);
    policy->ech = config_word(config, &found[ECH], policy_ech_words, policy->ech);
    config_flag(config, &found[SYNTHETIC_DNS], &policy->synthetic_dns);
    read_image(config, &found[IMAGE], policy->proxy_image);
    read_limits(config, &found[LIMITS], &policy->limits);
    config_flag(config, &found[ENFORCE], &policy->enforces);
    for (const struct node *item = config_list(config, &found[SERVICES]); item; item = item->next)
        read_service(config, item, &policy->services);
    upstream_read(config, &found[UPSTREAM_PROXY], &policy->upstream);
    config_size(config, &found[UPLOAD_LIMIT], &policy->upload_limit);
    if (found[UPLOAD_LIMIT].key && found[UPLOAD_LIMIT].value->kind == NODE_NULL)
        problems_add(config->problems, found[UPLOAD_LIMIT].key->place,
                     "upload_limit has no value: write one, like 50 MiB, or remove the key");
    notes->has_approval_wait = config_is_given(&found[WAIT]);
    return config_is_given(&found[MODE]);
}

static bool is_slip_of(struct slice key, const char *word)
{
    return spelling_distance(key, word) <= 2;
}

/* A limit or a tripwire must not be lost to a typing error. */
static bool is_slip_of_a_setting(struct slice key)
{
    const char *nearest = spelling_nearest(key, sandbox_keys + FIRST_SETTING);

    return spelling_distance(key, nearest) <= 1 || slice_equals(key, "block_if_contains");
}

/*
 * Keys outside `network` may be another program's, and are ignored. But a deny list or a mode that has lost
 * its indentation must not be dropped in silence. A key that an alias refers to is there for that.
 */
static void notice_stray(struct config *config, const struct setting *unknown_key, const char *const *names)
{
    struct slice key = unknown_key->key->text;
    const char *inner = list_meant_by(key) ? list_meant_by(key) : spelling_nearest(key, network_keys);
    bool is_deny_list =
        inner == network_keys[DENY] && list_meant_by(key) && unknown_key->value->kind == NODE_SEQUENCE;

    (void)names;
    if (problems_add_no_break_space(key, config->problems, unknown_key->key->place) ||
        unknown_key->value->is_referred_to)
        return;
    if (slice_equals(key, network_keys[SERVICES]) && unknown_key->value->kind != NODE_SEQUENCE)
        return; /* Compose and others have a block of that name */
    if (is_slip_of(key, top_keys[NETWORK]) || is_slip_of_a_setting(key))
        config_refuse_unknown_key(config, unknown_key, top_keys);
    else if (slice_equals_nocase(key, inner) || is_deny_list || is_slip_of(slice_tail(key, '_'), "domains") ||
             is_slip_of(key, network_keys[ALLOW]) || is_slip_of(key, network_keys[DENY]))
        problems_add(config->problems, unknown_key->key->place,
                     "\"%s\" belongs in the network block: indent it under \"network:\"", inner);
}

static void read_version(struct config *config, const struct setting *setting)
{
    struct slice text;
    uint64_t version;

    if (config_text(config, setting, &text) &&
        !(slice_to_number(text, POLICY_FILE_VERSION, &version) && version))
        problems_add(config->problems, setting->value->place,
                     "this Postern reads format version %d, not \"%.*s\": upgrade it, or write version: %d",
                     POLICY_FILE_VERSION, EXCERPT(text), POLICY_FILE_VERSION);
}

static void read_document(struct config *config, const struct document *document, struct policy *policy,
                          struct policy_file_notes *notes)
{
    struct setting file = {.name = "the file", .value = document->root};
    struct setting top[OUTER_KEY_COUNT];
    struct setting sandbox[OUTER_KEY_COUNT];

    config_block(config, &file, top_keys, top, notice_stray);
    config_block(config, &top[SANDBOX], sandbox_keys, sandbox, notice_stray);
    if (top[NETWORK].key && sandbox[NETWORK].key)
        problems_add(config->problems, top[NETWORK].key->place,
                     "there is another network block under \"sandbox\", on line %u: keep one",
                     sandbox[NETWORK].key->place.line);

    bool is_deerflow = top[SANDBOX].key && !top[NETWORK].key;
    const struct setting *ours = is_deerflow ? sandbox : top;
    read_version(config, &ours[VERSION]);
    read_image(config, &ours[SANDBOX_IMAGE], notes->image);
    bool has_mode = read_network(config, &ours[NETWORK], policy, notes);
    notes->is_deerflow_without_mode = is_deerflow && !has_mode;

    bool has_settings = false;
    for (size_t i = FIRST_SETTING; i < SANDBOX; i++) {
        has_settings |= top[i].key != NULL;
        if (top[i].key && sandbox[i].key)
            problems_add(config->problems, top[i].key->place,
                         "\"%s\" is under \"sandbox\" too, on line %u: keep one", top_keys[i],
                         sandbox[i].key->place.line);
        else if (notes->settings)
            settings_read(config, top_keys[i], top[i].key ? &top[i] : &sandbox[i], notes->settings);
    }
    if (!top[NETWORK].key && !top[SANDBOX].key && !has_settings && config->problems->count == 0)
        problems_add(config->problems, (struct place){1, 1},
                     "the file has no network block: start one with \"network:\", then \"  allow_domains:\"");
}

bool policy_file_parse(struct slice bytes, config_variable_lookup *lookup, struct policy *policy,
                       struct policy_file_notes *notes, struct problems *problems)
{
    struct config config = {.problems = problems, .lookup = lookup};
    struct document document;

    document_parse(bytes, &document, problems);
    read_document(&config, &document, policy, notes);
    document_free(&document);
    return problems->count == 0;
}
