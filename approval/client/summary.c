#include "approval/client/summary.h"

#include "base/json.h"
#include "system/machine.h"

#define RULES_NAMED_MAX 20

const enum field summary_fields[] = {FIELD_EVENT,     FIELD_DECISION, FIELD_REASON, FIELD_WOULD_DENY,
                                     FIELD_LOST,      FIELD_HOST,  /* these make a count's key */
                                     FIELD_PORT,      FIELD_GRANT, /* and these, while there is room */
                                     FIELD_METHOD,    FIELD_RULE,     FIELD_TARGET, FIELD_PROGRAM,
                                     FIELD_OPERATION, FIELD_PATH,     FIELD_TIMES,  FIELD_COUNT};

enum {
    FIELDS_OF_A_KIND = 6,
    FIELDS_OF_A_COUNT = 8,
    FIELDS_OF_A_REFUSAL = COUNT_OF(summary_fields) - 2
};

static json_t *value_of(const struct audit_entry *entry, enum field field)
{
    char text[SUMMARY_TEXT_MAX / 2];
    struct writer value = WRITER_OVER(text);
    struct audit_entry cut = {.fields[FIELD_HOST] = slice_first(entry->fields[field], sizeof text)};

    if (field == FIELD_PORT || field == FIELD_LOST)
        return json_integer((json_int_t)entry_number(entry, field));
    if (field == FIELD_WOULD_DENY)
        return json_true();
    entry_write_text(&cut, FIELD_HOST, &value);
    return json_stringn(value.data, value.length);
}

static json_t *record_of(const struct audit_entry *entry, size_t field_count)
{
    json_t *record = json_pack("{so}", "time", value_of(entry, FIELD_TIME));

    for (size_t i = 0; i < field_count; i++) {
        if (entry->fields[summary_fields[i]].length > 0)
            json_object_set_new(record, entry_field_name(summary_fields[i]),
                                value_of(entry, summary_fields[i]));
    }
    return record;
}

/* False if it is new, and there are `most` already. */
static bool count(json_t *counts, const struct audit_entry *entry, size_t field_count, size_t most)
{
    char text[2 * KIB] = "";
    struct writer key = {text, sizeof text - 1};

    for (size_t i = 0; i < field_count; i++) {
        writer_slice(&key, slice_first(entry->fields[summary_fields[i]], HOSTNAME_MAX));
        writer_char(&key, '\n');
    }
    if (!json_object_get(counts, text) &&
        (json_object_size(counts) >= most ||
         json_object_set_new(counts, text, record_of(entry, field_count)) != 0))
        return false;
    json_t *record = json_object_get(counts, text);
    json_object_set_new(record, "times", json_integer(json_number_at(record, "times") + 1));
    return true;
}

void summary_note(struct summary_records *records, struct slice line)
{
    struct audit_entry entry;

    if (entry_parse(line, &entry) != ENTRY_WHOLE || !entry_is_activity(&entry))
        return;
    if (!records->refusals)
        records->refusals = json_array();
    if (!records->counts)
        records->counts = json_object();
    bool is_denied = entry_is_denied(&entry);

    if (is_denied && json_array_size(records->refusals) < SUMMARY_REFUSALS_MAX) {
        json_array_append_new(records->refusals, record_of(&entry, FIELDS_OF_A_REFUSAL));
    } else if (!count(records->counts, &entry, FIELDS_OF_A_COUNT,
                      is_denied ? SUMMARY_COUNTS_MAX : 2 * SUMMARY_COUNTS_MAX)) {
        if (entry.fields[FIELD_HOST].length > 0)
            entry.fields[FIELD_HOST] = slice_of(SUMMARY_OTHER_HOSTS);
        count(records->counts, &entry, FIELDS_OF_A_KIND, SUMMARY_RECORDS_MAX - SUMMARY_REFUSALS_MAX);
    }
}

json_t *summary_take(struct summary_records *records)
{
    json_t *all = records->refusals;
    const char *key;
    json_t *record;

    json_object_foreach (records->counts, key, record)
        json_array_append(all, record);
    json_decref(records->counts);
    *records = (struct summary_records){0};
    return all;
}

static json_t *short_text(const char *text)
{
    char bytes[SUMMARY_TEXT_MAX];
    struct writer value = WRITER_OVER(bytes);

    if (!text)
        return json_null();
    writer_printable(&value, slice_of(text));
    return json_stringn(value.data, value.length);
}

json_t *summary_facts_json(const struct summary_facts *facts)
{
    json_t *labels = json_array();

    for (size_t i = 0; i < facts->labels.count && i < SUMMARY_LINES_MAX; i++)
        json_array_append_new(labels, short_text(facts->labels.items[i]));
    return json_pack("{so so so so so ss}", "machine", short_text(machine_describe()->nodename),
                     "launched_by", short_text(facts->launched_by), "image", short_text(facts->image),
                     "labels", labels, "base_digest", short_text(facts->base_digest), "stops",
                     facts->is_launched ? "sandbox" : "network");
}

/* The names that fit, and the count of the rest. */
struct name_list {
    char text[SUMMARY_TEXT_MAX - 60];
    size_t length;
    size_t shown;
    size_t count;
};

static void add_name(struct name_list *list, const char *name)
{
    struct writer text = {list->text, sizeof list->text - 1, list->length};

    if (list->count++ == list->shown && list->shown < RULES_NAMED_MAX)
        writer_format(&text, "%s%s", list->shown > 0 ? ", " : "", name);
    list->shown += text.length > list->length;
    list->length = text.length;
}

static void add_line(json_t *lines, const char *label, const struct name_list *list)
{
    if (list->count > list->shown)
        json_array_append_new(lines, json_sprintf("%s: %.*s, and %zu more", label, (int)list->length,
                                                  list->text, list->count - list->shown));
    else if (list->count > 0)
        json_array_append_new(lines, json_sprintf("%s: %.*s", label, (int)list->length, list->text));
}

static void add_rules(json_t *lines, const char *label, const struct ruleset *rules)
{
    struct name_list list = {0};

    for (size_t i = 0; i < rules->count; i++)
        add_name(&list, rules->entries[i]->text);
    add_line(lines, label, &list);
}

json_t *summary_policy_lines(const struct policy *policy)
{
    json_t *lines = json_pack(
        "[o]", json_sprintf("mode: %s%s", policy_mode_words[policy->mode],
                            policy_learns(policy) ? ", but learning lets every public name through" : ""));
    struct name_list services = {0};
    struct name_list secrets = {0};

    add_rules(lines, "allows", &policy->allow);
    add_rules(lines, "denies", &policy->deny);
    add_rules(lines, "rules for requests", &policy->requests.hosts);
    for (size_t i = 0; i < policy->services.count; i++)
        add_name(&services, service_format(&policy->services.items[i]).text);
    add_line(lines, "services", &services);
    for (size_t i = 0; i < policy->secrets.count; i++)
        add_name(&secrets, policy->secrets.items[i].name);
    add_line(lines, "secrets", &secrets);
    if (policy->inside.host_ports.count > 0)
        json_array_append_new(
            lines, json_sprintf("ports of its host: %zu", (size_t)policy->inside.host_ports.count));
    add_rules(lines, "the base policy denies", &policy->base.deny);
    add_rules(lines, "the base policy allows only", &policy->base.only);
    return lines;
}
