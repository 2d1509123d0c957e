#include "sandbox/supervisor/upkeep.h"

#include <sys/stat.h>

#include "config/secret_file.h"
#include "sandbox/supervisor/commands.h"
#include "sandbox/supervisor/control_server.h"
#include "system/reserve.h"

#define INTERVAL_MS 1000

/* Without the lock, every command takes the sandbox for dead, and none can end it. */
static bool has_lost_its_lock(const struct sandbox *sandbox)
{
    struct stat status;

    return fstat(sandbox->alive_lock, &status) == 0 && status.st_nlink == 0;
}

/* A detached sandbox has nobody to warn, and removing the file does not withdraw the value. */
static void log_unusable_file(struct supervisor *supervisor, const struct secret *secret)
{
    struct audit_record record;

    log_writer_begin(&supervisor->log, &record, "secret_stale");
    audit_record_text(&record, "secret", secret->name);
    audit_record_text(&record, "detail", "its file cannot be used, so it keeps its last value");
    log_writer_report(&supervisor->log, &record, LOG_FREE);
}

static void refresh_secrets(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    struct secrets *secrets = &sandbox->spec->policy.secrets;

    for (size_t index = 0; index < secrets->count; index++) {
        struct secret *secret = &secrets->items[index];
        bool was_unusable = secret->is_file_unusable;

        if (secret_file_refresh(secret) &&
            !sidecar_link_send(&sandbox->sidecar, "secret",
                               json_pack("{ss ss}", "name", secret->name, "value", secret->value)))
            sidecar_link_hang_up(&sandbox->sidecar);
        if (secret->is_file_unusable && !was_unusable)
            log_unusable_file(supervisor, secret);
    }
}

void upkeep_run(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    struct log_writer *log = &supervisor->log;

    enum state_file file = state_check_file(&sandbox->state);

    if (has_lost_its_lock(sandbox) || file == STATE_FILE_TAKEN) {
        context_end_sandbox(supervisor, "state_lost",
                            "its files in the state folder were removed, so no command could reach it");
        return;
    }
    struct arena_mark mark = arena_mark();
    bool was_in_the_store = supervisor->was_log_in_the_store;

    control_server_restore_socket(supervisor);
    control_server_fail_late_syncs(supervisor);
    commands_check_memory(supervisor);
    refresh_secrets(supervisor);
    if (log_file_follow_path(&log->file) && (log->backlog.length > 0 || log->lost_reports > 0))
        log_writer_catch_up(log);
    supervisor->was_log_in_the_store = log->file.is_in_the_store;
    if (supervisor->is_state_unsaved || was_in_the_store != log->file.is_in_the_store ||
        file == STATE_FILE_MISSING)
        context_set_status(supervisor, sandbox->state.status);
    reserve_fill();
    arena_release(mark);
}

static void on_timer(uv_timer_t *timer)
{
    upkeep_run(timer->loop->data);
}

void upkeep_start(struct supervisor *supervisor)
{
    supervisor->was_log_in_the_store = supervisor->log.file.is_in_the_store;
    uv_timer_start(&supervisor->upkeep, on_timer, INTERVAL_MS, INTERVAL_MS);
}
