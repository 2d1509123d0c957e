#include "audit/record.h"

#include <stdio.h>

static void add_key(struct audit_record *record, const char *key)
{
    writer_text(&record->writer, ",\"");
    writer_text(&record->writer, key);
    writer_text(&record->writer, "\":");
}

/* Records come in bursts, so the latest millisecond's prefix is kept. */
static const char *prefix_at(struct timespec time)
{
    static char prefix[128];
    static int64_t made_for = -1;
    int64_t millisecond = (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
    struct tm utc = {0};

    if (millisecond == made_for)
        return prefix;
    made_for = millisecond;
    gmtime_r(&time.tv_sec, &utc);
    snprintf(prefix, sizeof prefix, "{\"v\":%d,\"time\":\"%04d-%02d-%02dT%02d:%02d:%02d.%03ldZ\"",
             AUDIT_FORMAT_VERSION, utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min,
             utc.tm_sec, time.tv_nsec / 1000000);
    return prefix;
}

void audit_record_begin(struct audit_record *record, const struct audit_identity *identity,
                        struct timespec time, const char *event)
{
    record->writer = WRITER_OVER(record->line);
    writer_text(&record->writer, prefix_at(time));
    audit_record_text(record, "event", event);
    audit_record_text(record, "sandbox", identity->sandbox);
    audit_record_text(record, "instance", identity->instance.text);
}

void audit_record_bytes(struct audit_record *record, const char *key, struct slice value)
{
    add_key(record, key);
    writer_json_string(&record->writer, slice_first(value, AUDIT_VALUE_MAX));
}

void audit_record_rest(struct audit_record *record, const char *key, struct slice value)
{
    size_t length = slice_first(value, AUDIT_LINE_MAX).length;

    add_key(record, key);
    for (struct writer before = record->writer;; length -= length / 16 + 1) {
        writer_json_string(&record->writer, slice_first(value, length));
        if (length < value.length)
            audit_record_true(record, "truncated");
        if (!record->writer.failed && record->writer.length + sizeof "}\n" <= record->writer.capacity)
            return;
        INVARIANT(length > 0);
        record->writer = before;
    }
}

void audit_record_text(struct audit_record *record, const char *key, const char *value)
{
    audit_record_bytes(record, key, slice_of(value));
}

void audit_record_number(struct audit_record *record, const char *key, uint64_t value)
{
    add_key(record, key);
    writer_number(&record->writer, value);
}

void audit_record_true(struct audit_record *record, const char *key)
{
    add_key(record, key);
    writer_text(&record->writer, "true");
}

struct slice audit_record_end(struct audit_record *record)
{
    writer_text(&record->writer, "}\n");
    INVARIANT(!record->writer.failed);
    return writer_result(&record->writer);
}
