#include "approval/gateway/activity/summary_log.h"

#include "approval/client/summary.h"
#include "audit/timestamp.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define AGE_MAX_MS ((int64_t)24 * 3600 * 1000)

static bool is_count(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 &&
           json_integer_value(value) <= UINT32_MAX;
}

static bool accepts_value(enum field field, const json_t *value)
{
    if (field == FIELD_PORT || field == FIELD_LOST || field == FIELD_TIMES)
        return is_count(value);
    return field == FIELD_WOULD_DENY ? json_is_true(value)
                                     : json_is_string(value) && json_string_length(value) <= SUMMARY_TEXT_MAX;
}

static void add_fields(struct audit_record *line, const json_t *sandbox, const json_t *record)
{
    audit_record_text(line, "owner", json_text(sandbox, "owner"));
    if (json_text(sandbox, "machine")[0])
        audit_record_text(line, "machine", json_text(sandbox, "machine"));
    for (const enum field *field = summary_fields; *field != FIELD_COUNT; field++) {
        const char *name = entry_field_name(*field);
        const json_t *value = *field == FIELD_EVENT ? NULL : json_object_get(record, name);

        if (json_is_integer(value))
            audit_record_number(line, name, (uint64_t)json_integer_value(value));
        else if (json_is_true(value))
            audit_record_true(line, name);
        else if (value)
            audit_record_text(line, name, json_string_value(value));
    }
}

/* Half of a line is left for what the gateway knows of the sandbox. */
static bool accepts_record(const json_t *record)
{
    const char *event = json_text(record, "event");
    struct audit_record trial;

    for (const enum field *field = summary_fields; *field != FIELD_COUNT; field++) {
        const json_t *value = json_object_get(record, entry_field_name(*field));

        if (value && !accepts_value(*field, value))
            return false;
    }
    trial.writer = (struct writer){trial.line, AUDIT_LINE_MAX / 2};
    add_fields(&trial, NULL, record);
    return !trial.writer.failed && event[0] && strlen(event) <= 32 &&
           strspn(event, "abcdefghijklmnopqrstuvwxyz_") == strlen(event) &&
           timestamp_is_well_formed(slice_of(json_text(record, "time")));
}

bool summary_log_accepts(const json_t *records)
{
    for (size_t i = 0; i < json_array_size(records); i++) {
        if (!accepts_record(json_array_get(records, i)))
            return false;
    }
    return json_is_array(records) && json_array_size(records) <= SUMMARY_RECORDS_MAX;
}

/* A sidecar's clock may be wrong. */
static struct timespec time_of(const json_t *record, int64_t now_ms)
{
    struct timestamp given = timestamp_of(slice_of(json_text(record, "time")));
    int64_t ms = timestamp_to_ms(&given);

    ms = ms > now_ms || ms < now_ms - AGE_MAX_MS ? now_ms : ms;
    return (struct timespec){ms / 1000, ms % 1000 * 1000000};
}

static long long find_last_part(const char *path)
{
    DIR *folder = opendir(path);
    long long last = 1;

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        long long number = strtoll(entry->d_name, NULL, 10);

        last = number > last ? number : last;
    }
    if (folder)
        closedir(folder);
    return last;
}

static int open_part(struct summary_log *log)
{
    char path[PATH_MAX];
    struct stat status;

    log->part = log->part ? log->part : find_last_part(log->folder);
    snprintf(path, sizeof path, "%s/%lld.jsonl", log->folder, log->part);
    if (stat(path, &status) != 0 || (size_t)status.st_size < SUMMARY_LOG_PART_BYTES)
        return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    snprintf(path, sizeof path, "%s/%lld.jsonl", log->folder, ++log->part - SUMMARY_LOG_PARTS);
    unlink(path);
    return open_part(log);
}

bool summary_log_append(struct summary_log *log, const json_t *sandbox, const json_t *records, int64_t now_ms)
{
    struct audit_identity identity;
    struct writer lines = {0};

    snprintf(identity.sandbox, sizeof identity.sandbox, "%s", json_text(sandbox, "name"));
    snprintf(identity.instance.text, sizeof identity.instance.text, "%s", json_text(sandbox, "instance"));
    for (size_t i = 0; i < json_array_size(records) && writer_grow(&lines, AUDIT_LINE_MAX); i++) {
        const json_t *record = json_array_get(records, i);
        struct audit_record line;

        audit_record_begin(&line, &identity, time_of(record, now_ms), json_text(record, "event"));
        add_fields(&line, sandbox, record);
        writer_slice(&lines, audit_record_end(&line));
    }
    int fd = open_part(log);
    bool is_written = fd >= 0 && write(fd, lines.data, lines.length) == (ssize_t)lines.length;
    free(lines.data);
    if (fd >= 0)
        close(fd);
    return is_written;
}
