#include "audit/entry.h"

#include "audit/record.h"
#include "audit/timestamp.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

#define RECORD_START "{\"v\":"
#define STARTS_TRIED 4

/* clang-format off */
#define NAME(text) {text, sizeof(text) - 1}
static const struct slice names[FIELD_COUNT] = {
    NAME("v"), NAME("time"), NAME("event"), NAME("sandbox"), NAME("instance"), NAME("conn"), NAME("host"),
    NAME("port"), NAME("decision"), NAME("method"), NAME("address"), NAME("rule"), NAME("bytes_up"),
    NAME("bytes_down"), NAME("reason"), NAME("detail"), NAME("request_id"), NAME("grant"), NAME("would_deny"),
    NAME("service"), NAME("ech"), NAME("target"), NAME("sni"), NAME("http_host"), NAME("decided_by"),
    NAME("digest"), NAME("lost"), NAME("file"), NAME("program"), NAME("arguments"), NAME("status"),
    NAME("operation"), NAME("path"), NAME("ended_by"), NAME("kind"), NAME("secret"), NAME("misplaced_secret"),
    NAME("inspected"), NAME("transparent"), NAME("host_port"), NAME("times"),
};
/* clang-format on */

struct cursor {
    const char *at;
    const char *end;
};

static bool take(struct cursor *cursor, char wanted)
{
    while (cursor->at < cursor->end && *cursor->at == ' ')
        cursor->at++;
    if (cursor->at == cursor->end || *cursor->at != wanted)
        return false;
    cursor->at++;
    return true;
}

/* 0 if it is not one of JSON's. */
static size_t escape_length(struct slice text)
{
    if (slice_starts_with(text, "\\u"))
        return slice_span(slice_first(slice_after(text, 2), 4), "0123456789abcdefABCDEF") == 4 ? 6 : 0;
    return slice_span(slice_first(slice_after(text, 1), 1), "\"\\/bfnrt") ? 2 : 0;
}

/* After the opening quote. */
static bool read_string(struct cursor *cursor, struct slice *value)
{
    for (const char *at = cursor->at; at < cursor->end && *at >= ' ' && *at <= '~';) {
        if (*at == '"') {
            *value = (struct slice){cursor->at, (size_t)(at - cursor->at)};
            cursor->at = at + 1;
            return true;
        }
        size_t step = *at == '\\' ? escape_length((struct slice){at, (size_t)(cursor->end - at)}) : 1;
        if (step == 0)
            return false;
        at += step;
    }
    return false;
}

/* What this version does not write, such as a list or a fraction, is left to the library. */
static size_t other_value_length(struct slice text)
{
    json_error_t end;
    json_t *value = json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &end);
    size_t length = value ? (size_t)end.position : 0;

    json_decref(value);
    for (size_t i = 0; i < length; i++) {
        if (text.data[i] < ' ' || text.data[i] > '~')
            return 0;
    }
    return length;
}

static bool read_value(struct cursor *cursor, struct slice *value)
{
    if (take(cursor, '"'))
        return read_string(cursor, value);

    struct slice rest = {cursor->at, (size_t)(cursor->end - cursor->at)};
    size_t length = 0;
    while (length < rest.length && isdigit((unsigned char)rest.data[length]))
        length++;
    if (length == 0 && slice_starts_with(rest, "true"))
        length = strlen("true");
    if (length == 0 || length == rest.length || (rest.data[length] != ',' && rest.data[length] != '}') ||
        (length > 1 && rest.data[0] == '0'))
        length = other_value_length(rest);
    *value = slice_first(rest, length);
    cursor->at += length;
    return length > 0;
}

static void store(struct audit_entry *entry, struct slice key, struct slice value)
{
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        if (names[i].length == key.length && names[i].data[0] == key.data[0] &&
            memcmp(names[i].data, key.data, key.length) == 0) {
            entry->fields[i] = value;
            return;
        }
    }
}

static bool read_object(struct slice text, struct audit_entry *entry)
{
    struct cursor cursor = {text.data + 1, text.data + text.length};
    struct slice key;
    struct slice value;

    entry->json = text;
    for (size_t i = 0; i < FIELD_COUNT; i++)
        entry->fields[i] = (struct slice){"", 0};
    do {
        if (!take(&cursor, '"') || !read_string(&cursor, &key) || !take(&cursor, ':') ||
            !read_value(&cursor, &value))
            return false;
        store(entry, key, value);
    } while (take(&cursor, ','));
    return take(&cursor, '}') && cursor.at == cursor.end;
}

static struct slice skip_to(struct slice text, const char *start)
{
    const char *found = memmem(text.data, text.length, start, strlen(start));

    return slice_after(text, found ? (size_t)(found - text.data) : text.length);
}

/* No value can hold RECORD_START, whose quotes would be escaped there. */
enum entry_status entry_parse(struct slice line, struct audit_entry *entry)
{
    struct slice text = slice_trim(line);
    struct slice rest = skip_to(text, "{");
    bool is_torn = false;

    /* The array of `audit --json` has its brackets on lines of their own, and a comma after a record. */
    if (slice_equals(text, "[") || slice_equals(text, "]") || slice_equals(text, "[]"))
        return ENTRY_BLANK;
    if (rest.length > 0 && rest.data[rest.length - 1] == ',')
        rest.length--;
    for (int i = 0; rest.length > 0 && i < STARTS_TRIED; i++) {
        if (read_object(rest, entry)) {
            uint64_t version = entry_number(entry, FIELD_V);
            if (version == 0 || entry->fields[FIELD_EVENT].length == 0 ||
                entry->fields[FIELD_INSTANCE].length == 0)
                break;
            if (version > AUDIT_FORMAT_VERSION)
                return ENTRY_NEWER;
            if (!timestamp_is_well_formed(entry->fields[FIELD_TIME]))
                return ENTRY_TORN;
            return is_torn ? ENTRY_AFTER_A_TORN_ONE : ENTRY_WHOLE;
        }
        is_torn |= slice_starts_with(rest, RECORD_START);
        rest = skip_to(slice_after(rest, 1), RECORD_START);
    }
    return is_torn ? ENTRY_TORN : ENTRY_FOREIGN;
}

const char *entry_field_name(enum field field)
{
    return names[field].data;
}

bool entry_has(const struct audit_entry *entry, enum field field, const char *value)
{
    return slice_equals(entry->fields[field], value);
}

uint64_t entry_number(const struct audit_entry *entry, enum field field)
{
    uint64_t number;

    return slice_to_number(entry->fields[field], INT64_MAX, &number) ? number : 0;
}

void entry_write_text(const struct audit_entry *entry, enum field field, struct writer *writer)
{
    struct slice rest = entry->fields[field];

    for (const char *escape; (escape = memchr(rest.data, '\\', rest.length));) {
        writer_slice(writer, slice_first(rest, (size_t)(escape - rest.data)));
        rest = slice_after(rest, (size_t)(escape - rest.data));
        bool is_undone = slice_starts_with(rest, "\\\"") || slice_starts_with(rest, "\\\\");
        writer_slice(writer, slice_after(slice_first(rest, 2), is_undone ? 1 : 0));
        rest = slice_after(rest, 2);
    }
    writer_slice(writer, rest);
}

bool entry_decides(const struct audit_entry *entry, const char *decision)
{
    return entry_has(entry, FIELD_DECISION, decision) && !entry_has(entry, FIELD_EVENT, "approval");
}

static bool has_policy_reason(const struct audit_entry *entry)
{
    enum reason reason =
        entry->fields[FIELD_REASON].length > 0 ? reason_named(entry->fields[FIELD_REASON]) : REASON_NONE;

    return reason && reason_facts(reason)->status == 403;
}

bool entry_is_cut(const struct audit_entry *entry)
{
    return has_policy_reason(entry) &&
           (entry_has(entry, FIELD_EVENT, "close") ||
            (entry_has(entry, FIELD_EVENT, "request") && entry_decides(entry, "allow")));
}

bool entry_is_denied(const struct audit_entry *entry)
{
    return entry_decides(entry, "deny") || entry_has(entry, FIELD_WOULD_DENY, "true") ||
           has_policy_reason(entry) || entry_has(entry, FIELD_EVENT, "freeze");
}

bool entry_is_activity(const struct audit_entry *entry)
{
    return entry_has(entry, FIELD_EVENT, "egress") || entry_has(entry, FIELD_EVENT, "request") ||
           entry_is_denied(entry) || entry->fields[FIELD_LOST].length > 0 ||
           entry_has(entry, FIELD_EVENT, "pruned");
}
