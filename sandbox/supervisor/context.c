#include "sandbox/supervisor/context.h"

void context_set_status(struct supervisor *supervisor, enum sandbox_status status)
{
    struct error error = {0};

    supervisor->sandbox->state.status = status;
    if (state_check_file(&supervisor->sandbox->state) != STATE_FILE_TAKEN)
        supervisor->is_state_unsaved = !state_save(&supervisor->sandbox->state, &error);
    error_clear(&error);
}

void context_end_sandbox(struct supervisor *supervisor, const char *reason, const char *format, ...)
{
    struct audit_record record;
    va_list arguments;

    if (supervisor->cause_of_end[0])
        return;
    va_start(arguments, format);
    vsnprintf(supervisor->cause_of_end, sizeof supervisor->cause_of_end, format, arguments);
    va_end(arguments);

    log_writer_begin(&supervisor->log, &record, "end");
    audit_record_text(&record, "reason", reason);
    audit_record_text(&record, "detail", supervisor->cause_of_end);
    log_writer_report(&supervisor->log, &record, LOG_FREE);
    uv_stop(&supervisor->loop);
}

void context_stop_sandbox(struct supervisor *supervisor, const char *by)
{
    supervisor->was_stopped |= !supervisor->cause_of_end[0];
    context_end_sandbox(supervisor, "stopped", "%s%.64s stopped it",
                        supervisor->freeze ? "it was frozen, and " : "", arena_printable(by));
}
