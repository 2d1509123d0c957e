#include "approval/gateway/activity/log_index.h"

#include "audit/tally.h"
#include "audit/timestamp.h"
#include "base/json.h"
#include "base/sha256.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define BLOCK_LOG_BYTES (2 * MIB)
#define BLOCK_BYTES_MAX (2 * BLOCK_LOG_BYTES)
#define WORTH_STORING (16 * KIB) /* of the log. Less is quicker to parse again. */
#define LINE_MAX_READ (16 * KIB)
#define END_COMPARED 64

static const enum field kind_fields[] = {FIELD_EVENT, FIELD_SANDBOX,  FIELD_INSTANCE, FIELD_HOST,
                                         FIELD_PORT,  FIELD_DECISION, FIELD_REASON,   FIELD_WOULD_DENY,
                                         FIELD_GRANT, FIELD_LOST,     FIELD_TIMES};

/* In this machine's byte order. The rows follow it, and then the kinds. */
struct header {
    uint32_t version;
    uint32_t unread;
    uint64_t start;
    uint64_t end;
    int64_t first_ms;
    int64_t last_ms;
    uint32_t row_count;
    uint32_t kind_count;
    uint64_t kinds_size;
    char ending[END_COMPARED]; /* of its last line, by which a log that was edited is noticed */
};

/* In front of each kind's text. */
struct kind_header {
    uint32_t hash;
    uint32_t length;
};

struct indexed_log {
    struct log_index_scan *scan;
    gzFile log;
    int index; /* -1 if it has none */
    off_t index_size;
    uint64_t end; /* of what has been handed over */
    struct writer rows;
    struct writer kinds;
    char line[LINE_MAX_READ];
};

struct log_index_kind log_index_next_kind(struct slice *kinds)
{
    struct kind_header header = {0};

    if (kinds->length >= sizeof header)
        memcpy(&header, kinds->data, sizeof header);
    struct slice text = slice_first(slice_after(*kinds, sizeof header), header.length);

    *kinds = slice_after(*kinds, sizeof header + text.length);
    return (struct log_index_kind){text, header.hash};
}

void log_index_read_kind(struct slice text, struct audit_entry *entry)
{
    for (size_t i = 0; i < FIELD_COUNT; i++)
        entry->fields[i] = (struct slice){"", 0};
    for (size_t i = 0; i < COUNT_OF(kind_fields); i++)
        entry->fields[kind_fields[i]] = slice_cut(&text, '\n');
}

static size_t body_size(const struct header *header)
{
    return header->row_count * sizeof(struct log_index_row) + header->kinds_size;
}

static bool is_wanted(const struct log_index_scan *scan, const struct header *header)
{
    return header->row_count > 0 && header->last_ms >= scan->since_ms && header->first_ms < scan->until_ms;
}

/* `rows` holds the whole body. */
static void hand_over(struct indexed_log *log, const struct header *header)
{
    size_t rows_size = header->row_count * sizeof(struct log_index_row);

    log->scan->take_block(log->scan,
                          &(struct log_index_block){header->start,
                                                    {log->rows.data + rows_size, header->kinds_size},
                                                    header->kind_count,
                                                    (const void *)log->rows.data,
                                                    header->row_count});
}

static bool read_header(const struct indexed_log *log, off_t at, uint64_t start, off_t size,
                        struct header *header)
{
    return pread(log->index, header, sizeof *header, at) == sizeof *header &&
           header->version == LOG_INDEX_VERSION && header->start == start && header->end > start &&
           header->kinds_size <= BLOCK_BYTES_MAX && header->kind_count <= header->row_count &&
           body_size(header) <= BLOCK_BYTES_MAX && at + (off_t)(sizeof *header + body_size(header)) <= size;
}

static bool has_ending(struct indexed_log *log, const struct header *header)
{
    int length = (int)strnlen(header->ending, END_COMPARED);

    return gzseek(log->log, (off_t)header->end - length, SEEK_SET) >= 0 &&
           gzread(log->log, log->line, (unsigned)length) == length &&
           memcmp(log->line, header->ending, (size_t)length) == 0;
}

/* Drops what a crash has torn; or all, if the log is no longer what was indexed. */
static void check_index(struct indexed_log *log)
{
    off_t size = lseek(log->index, 0, SEEK_END);
    struct header last = {0};

    for (struct header next; read_header(log, log->index_size, last.end, size, &next); last = next)
        log->index_size += (off_t)(sizeof next + body_size(&next));
    if (last.end > 0 && !has_ending(log, &last))
        log->index_size = 0;
    if (log->index_size < size && ftruncate(log->index, log->index_size) != 0)
        log->index_size = 0;
}

static void take_stored_blocks(struct indexed_log *log)
{
    struct header header;

    for (off_t at = 0; read_header(log, at, log->end, log->index_size, &header); log->end = header.end) {
        size_t size = body_size(&header);

        at += (off_t)sizeof header;
        log->rows.length = 0;
        log->scan->unread += header.unread;
        if (is_wanted(log->scan, &header) && writer_grow(&log->rows, size) &&
            pread(log->index, log->rows.data, size, at) == (ssize_t)size)
            hand_over(log, &header);
        at += (off_t)size;
    }
}

static void add_row(struct indexed_log *log, struct header *header, json_t *numbers,
                    const struct audit_entry *entry)
{
    char text[COUNT_OF(kind_fields) * (TALLY_KEY_MAX + 1) + 1];
    struct writer kind = WRITER_OVER(text);
    struct timestamp time = timestamp_of(entry->fields[FIELD_TIME]);

    for (size_t i = 0; i < COUNT_OF(kind_fields); i++) {
        writer_slice(&kind, slice_first(entry->fields[kind_fields[i]], TALLY_KEY_MAX));
        writer_char(&kind, '\n');
    }
    text[kind.length] = '\0';
    INVARIANT(writer_grow(&log->kinds, sizeof(struct kind_header) + kind.length) &&
              writer_grow(&log->rows, sizeof(struct log_index_row)));
    const json_t *known = json_object_get(numbers, text);
    struct log_index_row row = {timestamp_to_ms(&time), (uint32_t)(header->end - header->start),
                                known ? (uint32_t)json_integer_value(known) : header->kind_count++};

    if (!known) {
        struct kind_header front = {slice_hash(writer_result(&kind)), (uint32_t)kind.length};

        json_object_set_new_nocheck(numbers, text, json_integer(row.kind));
        writer_slice(&log->kinds, (struct slice){(const char *)&front, sizeof front});
        writer_slice(&log->kinds, writer_result(&kind));
    }
    writer_slice(&log->rows, (struct slice){(const char *)&row, sizeof row});
    header->first_ms = row.time_ms < header->first_ms ? row.time_ms : header->first_ms;
    header->last_ms = row.time_ms > header->last_ms ? row.time_ms : header->last_ms;
    header->row_count++;
}

/* With its line break. Empty at the end, also if the last line is still being written. */
static struct slice next_line(struct indexed_log *log)
{
    off_t before = gztell(log->log);
    struct slice line = {
        log->line, gzgets(log->log, log->line, sizeof log->line) ? (size_t)(gztell(log->log) - before) : 0};

    return line.length == sizeof log->line - 1 || (line.length > 0 && line.data[line.length - 1] == '\n')
               ? line
               : slice_of("");
}

/* Leaves the body in `rows`. */
static struct header parse_block(struct indexed_log *log)
{
    struct header header = {LOG_INDEX_VERSION, .start = log->end, .end = log->end, .first_ms = INT64_MAX};
    json_t *numbers = json_object();
    struct audit_entry entry;

    log->rows.length = log->kinds.length = 0;
    for (struct slice line; header.end - header.start < BLOCK_LOG_BYTES && (line = next_line(log)).length > 0;
         header.end += line.length) {
        enum entry_status status = slice_trim(line).length > 0 ? entry_parse(line, &entry) : ENTRY_BLANK;
        struct slice ending = slice_after(line, line.length > END_COMPARED ? line.length - END_COMPARED : 0);

        header.unread += status != ENTRY_WHOLE && status != ENTRY_BLANK;
        if (status <= ENTRY_AFTER_A_TORN_ONE && entry_is_activity(&entry))
            add_row(log, &header, numbers, &entry);
        memset(header.ending, 0, sizeof header.ending);
        memcpy(header.ending, ending.data, slice_has(ending, '\0') ? 0 : ending.length);
    }
    json_decref(numbers);
    header.kinds_size = log->kinds.length;
    INVARIANT(writer_grow(&log->rows, log->kinds.length + 1));
    if (header.kinds_size > 0)
        writer_slice(&log->rows, writer_result(&log->kinds));
    return header;
}

/* Without an index the work would be lost, so it is then done to the end. */
static void store(struct indexed_log *log, const struct header *header)
{
    bool is_stored = pwrite(log->index, header, sizeof *header, log->index_size) == sizeof *header &&
                     pwrite(log->index, log->rows.data, log->rows.length,
                            log->index_size + (off_t)sizeof *header) == (ssize_t)log->rows.length;

    log->index_size += (off_t)(sizeof *header + log->rows.length);
    if (!is_stored) {
        close(log->index);
        log->index = -1;
    }
}

static void take_new_blocks(struct indexed_log *log, uint64_t size)
{
    struct log_index_scan *scan = log->scan;

    for (gzseek(log->log, (off_t)log->end, SEEK_SET);;) {
        if (log->index >= 0 && size >= log->end + WORTH_STORING + LINE_MAX_READ &&
            scan->is_out_of_time(scan)) {
            scan->bytes_left += size - log->end;
            return;
        }
        struct header header = parse_block(log);
        if (header.end == header.start)
            return;
        if (log->index >= 0 && header.end - header.start >= WORTH_STORING)
            store(log, &header);
        scan->unread += header.unread;
        if (is_wanted(scan, &header))
            hand_over(log, &header);
        log->end = header.end;
        if (header.end - header.start < BLOCK_LOG_BYTES)
            return;
    }
}

/* A log's first line has its instance and a time, and stays the same when the log is renamed or compressed.
 */
static void open_index(struct indexed_log *log)
{
    struct digest digest = sha256_of(next_line(log));
    const char *name = strchr(digest.text, ':') + 1;
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", log->scan->folder, name);
    json_object_set_new(log->scan->used, name, json_true());
    log->index = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (log->index >= 0)
        check_index(log);
}

static gzFile open_log(const char *path, struct stat *status)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    gzFile log = fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) ? gzdopen(fd, "r") : NULL;

    if (!log && fd >= 0)
        close(fd);
    return log;
}

void log_index_scan(struct log_index_scan *scan, const char *path)
{
    struct stat status;
    struct indexed_log log = {scan, open_log(path, &status), .index = -1};

    if (!log.log) {
        scan->unread++;
        return;
    }
    scan->bytes += (uint64_t)status.st_size;
    gzdirect(log.log); /* only after this does it seek in a plain file without reading */
    if ((size_t)status.st_size >= WORTH_STORING)
        open_index(&log);
    take_stored_blocks(&log);
    take_new_blocks(&log, (uint64_t)status.st_size);
    if (log.index >= 0)
        close(log.index);
    scan->unread += gzclose(log.log) != Z_OK;
    free(log.rows.data);
    free(log.kinds.data);
}

json_t *log_index_read_record(const char *path, uint64_t offset)
{
    struct stat status;
    struct indexed_log log = {.log = open_log(path, &status)};
    struct audit_entry entry;
    json_t *record = NULL;

    if (!log.log)
        return NULL;
    gzdirect(log.log);
    if (gzseek(log.log, (off_t)offset, SEEK_SET) >= 0 &&
        entry_parse(next_line(&log), &entry) <= ENTRY_AFTER_A_TORN_ONE)
        record = json_loadb(entry.json.data, entry.json.length, JSON_DISABLE_EOF_CHECK, NULL);
    gzclose(log.log);
    return record;
}
