#include "sandbox/log/log_writer.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"

/* As shares of the store's size limit, or of the sandbox's own. */
#define ALLOWANCES_IN_THE_STORE 64
#define ALLOWANCES_IN_THE_LIMIT 16
#define WORTH_PRUNING_IN_THE_STORE 1024

#define ALLOWANCE_BYTES_A_SECOND 32
#define BACKLOG_MAX (256 * KIB)

void log_writer_begin(const struct log_writer *writer, struct audit_record *record, const char *event)
{
    log_file_begin_record(record, &writer->spec->identity, event);
}

static bool append(struct log_writer *writer, struct slice line)
{
    if (!log_file_append(&writer->file, line))
        return false;
    if (writer->on_written)
        writer->on_written(writer, line);
    return true;
}

static bool write_backlog(struct log_writer *writer)
{
    struct writer *backlog = &writer->backlog;

    while (backlog->length > 0) {
        struct slice line =
            slice_first(writer_result(backlog), slice_span_until(writer_result(backlog), "\n") + 1);

        if (!append(writer, line))
            return false;
        backlog->length -= line.length;
        memmove(backlog->data, backlog->data + line.length, backlog->length);
    }
    return true;
}

static bool write_count(struct log_writer *writer, uint64_t *count, const char *event, const char *detail)
{
    struct audit_record record;

    if (*count == 0)
        return true;
    log_writer_begin(writer, &record, event);
    audit_record_number(&record, "lost", *count);
    audit_record_text(&record, "detail", detail);
    if (!append(writer, audit_record_end(&record)))
        return false;
    *count = 0;
    return true;
}

bool log_writer_catch_up(struct log_writer *writer)
{
    return write_backlog(writer) &&
           write_count(writer, &writer->lost_reports, "gap", "the log could not be written") &&
           write_count(writer, &writer->allowances[LOG_REFUSAL].unwritten, "gap", "a flood of refusals") &&
           write_count(writer, &writer->allowances[LOG_CHANGE].unwritten, "change_overflow",
                       "a flood of changes");
}

static bool take_from_allowance(const struct spec *spec, struct allowance *allowance, size_t size)
{
    uint64_t most = spec->log_retention.bytes / ALLOWANCES_IN_THE_STORE;
    uint64_t own = spec->settings.audit_limit / ALLOWANCES_IN_THE_LIMIT;
    uint64_t now = clock_ms(CLOCK_BOOTTIME) / 1000;
    uint64_t refilled = (now - allowance->owed_at) * ALLOWANCE_BYTES_A_SECOND;

    allowance->owed = allowance->owed > refilled ? allowance->owed - refilled : 0;
    allowance->owed_at = now;
    if (allowance->owed + size > (own > 0 && own < most ? own : most))
        return false;
    allowance->owed += size;
    return true;
}

/* The first record that is left out is counted in the log at once, so that even a crash leaves a trace. */
bool log_writer_add(struct log_writer *writer, struct slice line, enum log_kind kind)
{
    if (kind == LOG_FREE || take_from_allowance(writer->spec, &writer->allowances[kind], line.length))
        return log_writer_catch_up(writer) && append(writer, line);

    writer->allowances[kind].unwritten++;
    if (!writer->allowances[kind].has_been_flooded)
        log_writer_catch_up(writer);
    writer->allowances[kind].has_been_flooded = true;
    return true;
}

void log_writer_report(struct log_writer *writer, struct audit_record *record, enum log_kind kind)
{
    struct slice line = audit_record_end(record);

    if (log_writer_add(writer, line, kind))
        return;
    if (writer->backlog.length + line.length <= BACKLOG_MAX && writer_grow(&writer->backlog, line.length))
        writer_slice(&writer->backlog, line);
    else
        writer->lost_reports++;
}

bool log_writer_finish(struct log_writer *writer, struct error *error)
{
    bool is_whole = log_writer_catch_up(writer) ||
                    error_add(error, "its last audit records could not be written: %s", strerror(errno));

    if (writer->file.written > writer->spec->log_retention.bytes / WORTH_PRUNING_IN_THE_STORE)
        log_store_prune(writer->spec->log_retention);
    return is_whole;
}
