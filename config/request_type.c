#include "config/request_type.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"
#include "config/scalar_types.h"
#include "policy/request_rules.h"

static const char *const otherwise_words[] = {"deny", "ask", NULL};

/* The first three are the lists, in the order of enum request_action. */
enum {
    HOST = ACTION_COUNT,
    OTHERWISE,
    UPLOAD_LIMIT,
    NAME_COUNT
};
static const char *const names[NAME_COUNT + 1] = {"deny", "ask",       "allow",
                                                  "host", "otherwise", "upload_limit"};

static void read_patterns(struct config *config, const struct config_field *field,
                          struct request_entry *entry, enum request_action action)
{
    if (action != ACTION_ALLOW)
        config_refuse_blank(config, field);
    for (const struct node *item = config_list(config, field); item; item = item->next) {
        struct config_field pattern = {"a request's rule", .value = item};
        struct slice text;

        if (action != ACTION_ALLOW)
            config_refuse_blank(config, &pattern);
        if (config_text(config, &pattern, &text))
            request_rules_add(entry, action, text, config->problems, item->place);
    }
}

static void read_entry(struct config *config, const struct node *item, struct request_rules *rules)
{
    struct config_field found[NAME_COUNT];
    size_t count = rules->hosts.count;
    struct slice host;

    if (item->kind != NODE_MAPPING) {
        problems_add(
            config->problems, item->place,
            "an entry of requests is a block: write \"- host: NAME\", and \"allow: [read]\" below it");
        return;
    }
    config_block(config, &(struct config_field){"an entry of requests", .value = item}, names, found,
                 config_refuse_unknown_key);
    if (!found[HOST].value || config_is_blank(&found[HOST]))
        problems_add(config->problems, item->place, "an entry of requests needs a host");

    struct request_entry *entry =
        config_text(config, &found[HOST], &host)
            ? request_rules_entry(rules, host, config->problems, found[HOST].value->place)
            : NULL;
    if (!entry)
        return;
    if (rules->hosts.count == count && !entry->host->file)
        problems_add(config->problems, item->place,
                     "requests has two entries for %s (the first on line %u): keep one, and join their rules",
                     entry->host->text, entry->host->line);
    for (enum request_action action = 0; action < ACTION_COUNT; action++)
        read_patterns(config, &found[action], entry, action);
    entry->otherwise_asks = config_word(config, &found[OTHERWISE], otherwise_words, entry->otherwise_asks);
    config_refuse_blank(config, &found[UPLOAD_LIMIT]);
    config_size(config, &found[UPLOAD_LIMIT], &entry->upload_limit);
}

static void read_requests(struct config *config, const struct key *key, const struct config_field *field,
                          void *value)
{
    (void)key;
    for (const struct node *item = config_list(config, field); item; item = item->next)
        read_entry(config, item, value);
}

static void read_read_only_flag(struct config *config, const struct key *key, const char *text, void *value)
{
    struct request_entry *entry =
        request_rules_entry(value, slice_of(text), config->problems, (struct place){0});

    (void)key;
    if (!entry)
        return;
    if (entry->host->line > 0)
        problems_add(config->problems, (struct place){0},
                     "the policy file has rules for the requests to %s, on line %u: change those",
                     entry->host->text, entry->host->line);
    request_rules_add(entry, ACTION_ALLOW, slice_of("read"), config->problems, (struct place){0});
}

static void describe_entry(const struct key *key, const struct request_entry *entry, struct key_sink *sink)
{
    char text[HOSTNAME_MAX + REQUEST_PATTERN_MAX + 64];

    for (enum request_action action = 0; action < ACTION_COUNT; action++) {
        for (size_t i = 0; i < entry->lists[action].count; i++) {
            snprintf(text, sizeof text, "%s(%s %s)", entry->host->text, names[action],
                     entry->lists[action].items[i].text);
            sink->take(sink, key, "", text);
        }
    }
    snprintf(text, sizeof text, "%s(otherwise %s)", entry->host->text,
             otherwise_words[entry->otherwise_asks]);
    sink->take(sink, key, "", text);
    snprintf(text, sizeof text, "%s(upload_limit %" PRIu64 ")", entry->host->text, entry->upload_limit);
    if (entry->upload_limit)
        sink->take(sink, key, "", text);
}

static int compare_entries(const void *one, const void *other)
{
    return strcmp(((const struct request_entry *)one)->host->text,
                  ((const struct request_entry *)other)->host->text);
}

static void describe_requests(const struct key *key, const void *value, struct key_sink *sink)
{
    const struct request_rules *rules = value;
    struct request_entry sorted[REQUEST_ENTRIES_MAX];

    for (size_t i = 0; i < rules->hosts.count; i++)
        sorted[i] = rules->entries[i];
    qsort(sorted, rules->hosts.count, sizeof *sorted, compare_entries);
    for (size_t i = 0; i < rules->hosts.count; i++)
        describe_entry(key, &sorted[i], sink);
}

static json_t *patterns_to_json(const struct request_patterns *patterns)
{
    json_t *list = json_array();

    for (size_t i = 0; i < patterns->count; i++)
        list = json_append_or_fail(list, json_string(patterns->items[i].text));
    return list;
}

static json_t *entry_to_json(const struct request_entry *entry)
{
    json_t *object = json_pack(
        "{ss so so so ss}", "host", entry->host->text, "allow", patterns_to_json(&entry->lists[ACTION_ALLOW]),
        "ask", patterns_to_json(&entry->lists[ACTION_ASK]), "deny",
        patterns_to_json(&entry->lists[ACTION_DENY]), "otherwise", otherwise_words[entry->otherwise_asks]);

    if (!entry->upload_limit ||
        json_object_set_new(object, "upload_limit", json_integer((json_int_t)entry->upload_limit)) == 0)
        return object;
    json_decref(object);
    return NULL;
}

static json_t *requests_to_json(const struct key *key, const void *value)
{
    const struct request_rules *rules = value;
    json_t *list = json_array();

    (void)key;
    for (size_t i = 0; i < rules->hosts.count; i++)
        list = json_append_or_fail(list, entry_to_json(&rules->entries[i]));
    return list;
}

static void release_requests(void *value)
{
    request_rules_free(value);
}

#define SCHEMA_PATTERNS(words) \
    "{'description': '" words \
    ": read, write, or METHOD /PATH', 'type': ['array', 'null'], 'items': " SCHEMA_TEXT "}"

/* clang-format off */
const struct key_type type_requests = {
    .is_list = true,
    .read = read_requests,
    .read_flag = read_read_only_flag,
    .describe = describe_requests,
    .to_json = requests_to_json,
    .release = release_requests,
    .schema = "{'type': ['array', 'null'], 'items': {"
              " 'type': 'object', 'additionalProperties': false, 'required': ['host'], 'properties': {"
              "  'host': {'description': 'an exact name, or *.name', 'type': 'string'},"
              "  'allow': " SCHEMA_PATTERNS("the requests that pass") ","
              "  'ask': " SCHEMA_PATTERNS("those that need a person") ","
              "  'deny': " SCHEMA_PATTERNS("those that are refused") ","
              "  'otherwise': {'description': 'for a request that no rule covers',"
              "                'anyOf': [{'enum': ['deny', 'ask', null]}, " SCHEMA_VARIABLE "]},"
              "  'upload_limit': " SCHEMA_SIZE "}}}",
};
/* clang-format on */
