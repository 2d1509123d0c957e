/* The audit reader. The first part is a log, and the second a filter's choices and a time. */
#include "audit/filter.h"
#include "audit/log_reader.h"
#include "audit/record.h"
#include "audit/tally.h"
#include "fuzz/target.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

static bool is_printable(struct slice text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] < ' ' || text.data[i] > '~')
            return false;
    }
    return true;
}

/*
 * Whatever we take for a record is JSON to a library, with the same values. Only its limits on numbers and on
 * \u differ.
 */
static void check_entry(const struct audit_entry *entry)
{
    static char text[16 * KIB];
    json_error_t error;
    json_t *parsed = json_loadb(entry->json.data, entry->json.length, JSON_ALLOW_NUL, &error);
    bool has_escapes = target_contains(entry->json, "\\");

    HOLDS(is_printable(entry->json));
    HOLDS(parsed || json_error_code(&error) == json_error_numeric_overflow ||
          json_error_code(&error) == json_error_stack_overflow || target_contains(entry->json, "\\u"));
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        const json_t *value = json_object_get(parsed, entry_field_name(field));
        struct writer writer = WRITER_OVER(text);
        entry_write_text(entry, field, &writer);
        HOLDS(is_printable(writer_result(&writer)));
        HOLDS(has_escapes || !json_is_string(value) || entry_has(entry, field, json_string_value(value)));
        HOLDS(has_escapes || json_integer_value(value) <= 0 ||
              entry_number(entry, field) == (uint64_t)json_integer_value(value));
    }
    json_decref(parsed);
}

/* Returns a fingerprint of what was read. */
static uint32_t read_log(struct slice bytes, const struct filter *filter)
{
    static struct log_reader reader;
    int file = memfd_create("log", MFD_CLOEXEC);
    char path[32];
    struct tally tally = {0};
    uint64_t denials = 0;
    uint32_t fingerprint = 0;

    HOLDS(write(file, bytes.data, bytes.length) == (ssize_t)bytes.length);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    reader = (struct log_reader){.paths = {(const char *[]){path}, 1}};
    for (const struct audit_entry *entry; (entry = log_reader_next(&reader));) {
        check_entry(entry);
        fingerprint = 31 * fingerprint + slice_hash(entry->json) + filter_matches(filter, entry);
        if (tally_takes(entry))
            tally_add(&tally, entry->fields[FIELD_HOST], entry);
        denials += tally_takes(entry) && entry_decides(entry, "deny");
    }
    const struct tally_row **rows =
        tally_sorted(&tally, bytes.length % 2 ? tally_by_denials : tally_by_connections);
    for (const struct tally_row **row = rows; *row; row++)
        denials -= (*row)->denied;
    HOLDS(denials == 0);
    free(rows);
    tally_free(&tally);
    log_reader_close(&reader);
    close(file);
    return fingerprint +
           (uint32_t)(reader.reading.torn * 7 + reader.reading.foreign * 11 + reader.reading.newer * 13);
}

static struct slice gzipped(struct slice bytes)
{
    static unsigned char packed[128 * KIB];
    z_stream zip = {.next_in = (const unsigned char *)bytes.data,
                    .avail_in = (unsigned)bytes.length,
                    .next_out = packed,
                    .avail_out = sizeof packed};

    HOLDS(deflateInit2(&zip, 1, Z_DEFLATED, 16 + 9, 1, Z_DEFAULT_STRATEGY) == Z_OK &&
          deflate(&zip, Z_FINISH) == Z_STREAM_END);
    deflateEnd(&zip);
    return (struct slice){(const char *)packed, zip.total_out};
}

/* No text from a sandbox can end a record, or add a field to it. */
static void check_writer(struct slice text)
{
    struct audit_record record;
    struct audit_entry entry;

    audit_record_begin(&record, &(struct audit_identity){"box", {"1"}}, (struct timespec){0}, "file");
    audit_record_bytes(&record, "host", text);
    audit_record_rest(&record, "path", text);
    HOLDS(entry_parse(audit_record_end(&record), &entry) == ENTRY_WHOLE);
    HOLDS(entry_has(&entry, FIELD_EVENT, "file") && entry.fields[FIELD_DECISION].length == 0);
    check_entry(&entry);
}

void target_run(struct slice input)
{
    static struct filter filter;
    struct slice log = slice_first(target_take_part(&input), 64 * KIB);
    struct timestamp timestamp;

    memset(filter.counts, 0, sizeof filter.counts);
    filter.wants_denied = input.length % 2;
    for (enum filter_list list = 0; list < FILTER_LIST_COUNT; list++) {
        struct error error = {0};
        bool is_added = filter_add(&filter, list, slice_cut(&input, '\n'), &error);
        HOLDS(filter.counts[list] <= FILTER_CHOICES_MAX && (!is_added || filter.counts[list] > 0));
        HOLDS(is_added != error_is_set(&error));
        error_clear(&error);
    }
    if (timestamp_parse(slice_cut(&input, '\n'), 1767607200000, &timestamp))
        HOLDS(timestamp_is_well_formed(slice_of(timestamp.text)) &&
              strcmp(timestamp_from_ms(timestamp_to_ms(&timestamp)).text, timestamp.text) == 0);
    uint32_t fingerprint = read_log(log, &filter);
    HOLDS(slice_starts_with(log, "\x1f\x8b") || read_log(gzipped(log), &filter) == fingerprint);
    check_writer(log);
}
