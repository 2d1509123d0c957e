#include "sandbox/log/log_writer.h"

#include "audit/file.h"
#include "base/clock.h"
#include "base/notice.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* As shares of the folder's cap. One sandbox can take a quarter of it, and with refusals alone far less. */
#define PARTS_IN_THE_CAP 32
#define PARTS_KEPT 7
#define ALLOWANCES_IN_THE_CAP 64
#define ALLOWANCE_BYTES_A_SECOND 32
#define WORTH_PRUNING_IN_THE_CAP 1024

int log_writer_open(const char *path, struct error *error)
{
    int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
    struct stat status;

    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        return fd;
    error_add(error, "cannot open the audit log \"%s\": %s", path,
              fd < 0 ? strerror(errno) : "it is not a regular file");
    close(fd);
    return -1;
}

static void name_part(const struct log_writer *writer, unsigned number, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%.*s%u.jsonl", (int)(strlen(writer->path) - strlen("jsonl")), writer->path,
             number);
}

/* If this fails, the part grows on: a record matters more than the cap. */
static void rotate(struct log_writer *writer)
{
    char path[PATH_MAX];

    writer->size = 0;
    name_part(writer, ++writer->parts, path);
    if (rename(writer->path, path) != 0 && errno != ENOENT)
        return;
    struct error error = {0};
    int fd = log_writer_open(writer->path, &error);

    if (fd < 0) {
        notice("%s", error_cause(&error).text);
        error_clear(&error);
        return;
    }
    close(writer->fd);
    writer->fd = fd;
    if (writer->parts > PARTS_KEPT) {
        name_part(writer, writer->parts - PARTS_KEPT, path);
        log_store_evict(path);
    }
    log_store_prune(writer->spec->log_retention);
}

/* A file that the operator has named is theirs to rotate. */
static bool append(struct log_writer *writer, struct slice line)
{
    if (!writer->spec->audit_path && writer->size >= writer->spec->log_retention.bytes / PARTS_IN_THE_CAP)
        rotate(writer);
    if (audit_file_append(writer->fd, line) < 0)
        return false;
    writer->size += line.length;
    return true;
}

void log_writer_begin(const struct log_writer *writer, struct audit_record *record, const char *event)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    audit_record_begin(record, &writer->spec->identity, now, event);
}

static void log_dropped(struct log_writer *writer, enum log_kind kind)
{
    struct allowance *allowance = &writer->allowances[kind];
    struct audit_record record;

    if (allowance->unwritten == 0)
        return;
    log_writer_begin(writer, &record, kind == LOG_REFUSAL ? "gap" : "change_overflow");
    audit_record_number(&record, "lost", allowance->unwritten);
    audit_record_text(&record, "detail", kind == LOG_REFUSAL ? "a flood of refusals" : "a flood of changes");
    if (append(writer, audit_record_end(&record)))
        allowance->unwritten = 0;
}

void log_writer_log_dropped(struct log_writer *writer)
{
    log_dropped(writer, LOG_REFUSAL);
    log_dropped(writer, LOG_CHANGE);
}

static bool take_from_allowance(struct allowance *allowance, size_t price, uint64_t most)
{
    uint64_t now = clock_ms(CLOCK_BOOTTIME) / 1000;
    uint64_t forgiven = (now - allowance->owed_at) * ALLOWANCE_BYTES_A_SECOND;

    allowance->owed = allowance->owed > forgiven ? allowance->owed - forgiven : 0;
    allowance->owed_at = now;
    if (allowance->owed + price > most)
        return false;
    allowance->owed += price;
    return true;
}

/*
 * The first record that is left out is counted in the log at once, so that even a crash leaves a trace of the
 * flood.
 */
bool log_writer_add(struct log_writer *writer, struct slice line, enum log_kind kind)
{
    if (kind == LOG_FREE || take_from_allowance(&writer->allowances[kind], line.length,
                                                writer->spec->log_retention.bytes / ALLOWANCES_IN_THE_CAP)) {
        log_writer_log_dropped(writer);
        return append(writer, line);
    }
    writer->allowances[kind].unwritten++;
    if (!writer->allowances[kind].has_been_flooded)
        log_dropped(writer, kind);
    writer->allowances[kind].has_been_flooded = true;
    return true;
}

void log_writer_finish(struct log_writer *writer)
{
    log_writer_log_dropped(writer);
    if (writer->size > writer->spec->log_retention.bytes / WORTH_PRUNING_IN_THE_CAP)
        log_store_prune(writer->spec->log_retention);
}
