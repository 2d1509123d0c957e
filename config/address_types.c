#include "config/address_types.h"

#include "base/json.h"
#include "config/scalar_types.h"
#include "policy/inside.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps them in order, and each once. False if there is no room. */
static bool insert_range(struct address_ranges *ranges, struct address_range range)
{
    size_t at = 0;

    while (at < ranges->count && memcmp(&ranges->items[at], &range, sizeof range) < 0)
        at++;
    if (at < ranges->count && memcmp(&ranges->items[at], &range, sizeof range) == 0)
        return true;
    struct address_range *items = ranges->count < ADDRESS_TYPES_RANGES_MAX
                                      ? reallocarray(ranges->items, ranges->count + 1, sizeof range)
                                      : NULL;
    if (!items)
        return false;
    memmove(&items[at + 1], &items[at], (ranges->count - at) * sizeof range);
    items[at] = range;
    *ranges = (struct address_ranges){items, ranges->count + 1};
    return true;
}

static void read_ranges(struct config *config, const struct key *key, const struct config_field *field,
                        void *value)
{
    for (const struct node *item = config_list(config, field); item; item = item->next) {
        struct config_field entry = {"a range", .value = item};
        struct address_range range;
        struct error error = {0};
        struct slice text;

        config_refuse_blank(config, &entry);
        if (!config_text(config, &entry, &text))
            continue;
        if (!address_parse_any_range(text, &range, &error)) {
            problems_add(config->problems, item->place, "%s cannot have \"%.*s\": %s", key->name,
                         EXCERPT(text), error_cause(&error).text);
            error_clear(&error);
        } else if (!insert_range(value, range)) {
            problems_add(config->problems, item->place, "%s has room for %d ranges at most: join some",
                         key->name, ADDRESS_TYPES_RANGES_MAX);
            return;
        }
    }
}

bool address_types_add_ranges(struct address_ranges *ranges, struct address_ranges more)
{
    for (size_t i = 0; i < more.count; i++) {
        if (!insert_range(ranges, more.items[i]))
            return false;
    }
    return true;
}

static void describe_ranges(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct address_ranges *ranges = value;

    for (size_t i = 0; i < ranges->count; i++)
        sink->take(sink, key, "", address_format_range(&ranges->items[i]).text);
}

/* Collects a list's description, which is also what its reader takes. */
struct list_sink {
    struct key_sink sink; /* first, so that its address is this struct's */
    json_t *list;
};

static void append_text(struct key_sink *sink, const struct key *key, const char *suffix, const char *text)
{
    struct list_sink *texts = (struct list_sink *)sink;

    (void)key;
    (void)suffix;
    texts->list = json_append_or_fail(texts->list, json_string(text));
}

static json_t *description_to_json(const struct key *key, const void *value)
{
    struct list_sink texts = {{append_text}, json_array()};

    key->type->describe(key, value, &texts.sink);
    return texts.list;
}

static void release_ranges(void *value)
{
    struct address_ranges *ranges = value;

    free(ranges->items);
    *ranges = (struct address_ranges){0};
}

const struct key_type type_ranges = {
    .is_list = true,
    .read = read_ranges,
    .describe = describe_ranges,
    .to_json = description_to_json,
    .release = release_ranges,
    .schema = "{'type': ['array', 'null'], 'items': {'type': 'string'}}",
};

static void read_synthetic_range(struct config *config, const struct key *key,
                                 const struct config_field *field, void *value)
{
    struct slice text;

    (void)key;
    if (config_text(config, field, &text))
        inside_set_range(value, text, config->problems, field->value->place);
}

static void describe_synthetic_range(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct address_range *range = value;

    if (range->bits)
        sink->take(sink, key, "", address_format_range(range).text);
}

static json_t *synthetic_range_to_json(const struct key *key, const void *value)
{
    struct address_range range = inside_range(value);

    (void)key;
    return json_string(address_format_range(&range).text);
}

const struct key_type type_synthetic_range = {
    .read = read_synthetic_range,
    .describe = describe_synthetic_range,
    .to_json = synthetic_range_to_json,
    .schema = SCHEMA_TEXT,
};

static void read_host_ports(struct config *config, const struct key *key, const struct config_field *field,
                            void *value)
{
    (void)key;
    for (const struct node *item = config_list(config, field); item; item = item->next) {
        struct slice text;

        if (config_text(config, &(struct config_field){"a host port", .value = item}, &text))
            inside_add_host_port(value, text, config->problems, item->place);
    }
}

static void read_host_port_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    (void)key;
    inside_add_host_port(value, slice_of(text), config->problems, (struct place){0});
}

static void describe_host_ports(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct host_ports *ports = value;
    char text[sizeof "65535:65535"];

    for (size_t i = 0; i < ports->count; i++) {
        snprintf(text, sizeof text, "%u:%u", ports->items[i].inside, ports->items[i].host);
        sink->take(sink, key, "", text);
    }
}

const struct key_type type_host_ports = {
    .is_list = true,
    .read = read_host_ports,
    .read_flag = read_host_port_flag,
    .describe = describe_host_ports,
    .to_json = description_to_json,
    .schema = "{'type': ['array', 'null'], 'items': {'type': ['integer', 'string', 'null'], 'minimum': 1,"
              " 'maximum': 65535, 'pattern': '^([$].+|([0-9]+:)?[0-9]+)$'}}",
};
