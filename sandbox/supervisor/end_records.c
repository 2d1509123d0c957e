#include "sandbox/supervisor/end_records.h"

#include "sandbox/files/risky_files.h"

static void write_record(struct supervisor *supervisor, const char *event, const char *path,
                         const char *detail)
{
    struct audit_record record;

    log_writer_begin(&supervisor->log, &record, event);
    if (path)
        audit_record_text(&record, "path", path);
    audit_record_text(&record, "detail", detail);
    log_writer_report(&supervisor->log, &record, LOG_FREE);
}

void end_records_write(struct supervisor *supervisor, struct string_list git_notes)
{
    struct risky_files risky = risky_files_find(&supervisor->sandbox->state);

    for (size_t i = 0; i < git_notes.count; i++)
        write_record(supervisor, "git", NULL, git_notes.items[i]);
    for (size_t i = 0; i < risky.count; i++)
        write_record(supervisor, "risky_file", risky.items[i].path, risky.items[i].risk);
}
