#include "config/network_types.h"

#include "config/scalar_types.h"
#include "policy/policy.h"

/* The limit on rules is for the two sets together. */
static struct policy *policy_around(const struct key *key, void *value)
{
    return (void *)((char *)value - key->offset);
}

static void read_rules(struct config *config, const struct key *key, const struct config_field *field,
                       void *value)
{
    for (const struct node *item = config_list(config, field); item; item = item->next) {
        struct config_field rule = {"a rule", .value = item};
        struct slice text;

        if (key->needs_value)
            config_refuse_blank(config, &rule);
        if (config_text(config, &rule, &text))
            policy_add_rule(policy_around(key, value), value, text, config->problems, item->place);
    }
}

static void read_rule_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    policy_add_rule(policy_around(key, value), value, slice_of(text), config->problems, (struct place){0});
}

static void describe_rules(const struct key *key, const void *value, struct key_sink *sink)
{
    const char **texts = ruleset_sorted(value);

    for (size_t i = 0; texts && texts[i]; i++)
        sink->take(sink, key, "", texts[i]);
    sink->has_failed |= !texts;
    free(texts);
}

static json_t *rules_to_json(const struct key *key, const void *value)
{
    (void)key;
    return ruleset_to_json(value, SIZE_MAX);
}

static void release_rules(void *value)
{
    ruleset_free(value);
}

const struct key_type type_rules = {
    .is_list = true,
    .read = read_rules,
    .read_flag = read_rule_flag,
    .describe = describe_rules,
    .to_json = rules_to_json,
    .release = release_rules,
    .schema = "{'type': ['array', 'null'],"
              " 'items': {'type': 'string', 'pattern': '^ *([*][.](?=.+[.].))?[^ */:]+ *$'}}",
};

static void read_service(struct config *config, const struct node *item, struct services *services)
{
    enum {
        HOST,
        PORT,
        PROTOCOL,
        ADDRESSES,
        NAME_COUNT
    };
    static const char *const names[NAME_COUNT + 1] = {"host", "port", "protocol", "addresses"};
    struct config_field found[NAME_COUNT];
    struct service service = {0};
    struct slice text;
    uint32_t port = 0;

    config_block(config, &(struct config_field){"a service", .value = item}, names, found,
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
    /* Left blank, these would take any bytes, and any public address. */
    if (service.protocol == PROTOCOL_OTHER)
        config_refuse_blank(config, &found[PROTOCOL]);
    if (!service.is_literal && config_refuse_blank(config, &found[ADDRESSES]))
        return;
    for (const struct node *range = config_list(config, &found[ADDRESSES]); range; range = range->next) {
        struct config_field entry = {"a range", .value = range};

        if (!service.is_literal)
            config_refuse_blank(config, &entry);
        if (config_text(config, &entry, &text))
            service_add_range(&service, text, config->problems, range->place);
    }
    service_add(services, &service, config->problems, item->place);
}

static void read_services(struct config *config, const struct key *key, const struct config_field *field,
                          void *value)
{
    (void)key;
    for (const struct node *item = config_list(config, field); item; item = item->next)
        read_service(config, item, value);
}

static void read_service_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    (void)key;
    service_add_text(value, slice_of(text), config->problems);
}

static void describe_services(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct services *services = value;

    for (size_t i = 0; i < services->count; i++)
        sink->take(sink, key, "", service_format(&services->items[i]).text);
}

static json_t *service_to_json(const struct service *service)
{
    json_t *ranges = json_array();

    for (size_t i = 0; i < service->range_count; i++)
        ranges = json_append_or_fail(ranges, json_string(address_format_range(&service->ranges[i]).text));
    return json_pack("{ss si ss so}", "host", service->host.text, "port", service->port, "protocol",
                     service_protocol_words[service->protocol], "addresses", ranges);
}

static json_t *services_to_json(const struct key *key, const void *value)
{
    const struct services *services = value;
    json_t *list = json_array();

    (void)key;
    for (size_t i = 0; i < services->count; i++)
        list = json_append_or_fail(list, service_to_json(&services->items[i]));
    return list;
}

static void release_services(void *value)
{
    struct services *services = value;

    free(services->items);
    *services = (struct services){0};
}

const struct key_type type_services = {
    .is_list = true,
    .read = read_services,
    .read_flag = read_service_flag,
    .describe = describe_services,
    .to_json = services_to_json,
    .release = release_services,
    .schema =
        "{'type': ['array', 'null'], 'items': {"
        " 'type': ['object', 'null'], 'additionalProperties': false, 'required': ['host', 'port'],"
        " 'properties': {"
        "  'host': {'description': 'an exact name, or an address', 'type': 'string'},"
        "  'port': {'type': ['integer', 'string'], 'minimum': 1, 'maximum': 65535,"
        "           'pattern': '^([$].+|[0-9]+)$'},"
        "  'protocol': {'description': 'by default https on port 443, http on 80, and else tcp',"
        "               'anyOf': [{'enum': ['https', 'http', 'tcp', null]}, " SCHEMA_VARIABLE "]},"
        "  'addresses': {'description': 'the ranges that the name may resolve to; by default public ones',"
        "                'type': ['array', 'null'], 'items': " SCHEMA_TEXT "}}}}",
};
