#include "launcher/end_report.h"

#include "base/notice.h"
#include "sandbox/files/risky_files.h"

static void tell_of_file(const char *path, const char *risk)
{
    notice("check %s before you work there: %s", path, risk);
}

static void take_line(const char *line, void *instance)
{
    bool may_match = strstr(line, "\"git\"") || strstr(line, "\"risky_file\"");
    json_t *record = may_match ? json_loads(line, 0, NULL) : NULL;
    const char *event =
        strcmp(json_text(record, "instance"), instance) == 0 ? json_text(record, "event") : "";

    if (strcmp(event, "git") == 0)
        notice("%s", json_text(record, "detail"));
    else if (strcmp(event, "risky_file") == 0)
        tell_of_file(json_text(record, "path"), json_text(record, "detail"));
    json_decref(record);
}

void end_report_from_log(struct log_tail *tail, const char *instance)
{
    log_tail_finish(tail, take_line, unconst(instance));
}

void end_report_from_files(const struct sandbox_state *state)
{
    struct risky_files risky = risky_files_find(state);

    for (size_t i = 0; i < risky.count; i++)
        tell_of_file(risky.items[i].path, risky.items[i].risk);
}
