#include "launcher/removal.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/notice.h"
#include "git/mirror.h"
#include "launcher/backends.h"
#include "launcher/end_report.h"
#include "sandbox/control/control_client.h"
#include "sandbox/log/log_file.h"
#include "system/locks.h"

#define POLL_US 2000

/* Counted from the request to stop. */
#define WAKE_AFTER_MS 1000
#define NOTICE_AFTER_MS 10000
#define KILL_AFTER_MS 45000
#define GIVE_UP_AFTER_MS 55000

#define KILLED "its supervisor was killed, so its last records may be missing"

/* A supervisor that does not listen may be starting, or be making its socket again. */
static bool await_end(const struct sandbox_state *state, bool *is_told, uint64_t deadline)
{
    while (locks_is_alive(state->instance)) {
        if (clock_ms(CLOCK_MONOTONIC) >= deadline)
            return false;
        *is_told = *is_told || control_client_tell(state, CONTROL_DOWN);
        usleep(POLL_US);
    }
    return true;
}

static bool stop(const struct sandbox_state *state, struct error *error)
{
    uint64_t began_at = clock_ms(CLOCK_MONOTONIC);
    bool is_told = false;

    if (await_end(state, &is_told, began_at + WAKE_AFTER_MS))
        return true;
    locks_signal_holders(state->instance, state->supervisor, SIGCONT);
    if (state->supervisor > 0)
        locks_signal_holders(state->instance, state->supervisor, SIGTERM);
    if (await_end(state, &is_told, began_at + NOTICE_AFTER_MS))
        return true;

    notice("waiting for the supervisor of %s to stop. It is killed after %d s", state->name,
           KILL_AFTER_MS / 1000);
    if (await_end(state, &is_told, began_at + KILL_AFTER_MS))
        return true;
    locks_signal_holders(state->instance, 0, SIGKILL);
    return await_end(state, &is_told, began_at + GIVE_UP_AFTER_MS) ||
           error_add(error,
                     "the supervisor of %s does not end even when it is killed. It may be in another "
                     "container, or be waiting for a disk",
                     state->name);
}

/* A supervisor that ends in order leaves either no state, or its cause. */
static bool log_loss(const struct sandbox_state *dead)
{
    struct audit_identity identity = {0};
    struct audit_record record;

    snprintf(identity.sandbox, sizeof identity.sandbox, "%s", dead->name);
    snprintf(identity.instance.text, sizeof identity.instance.text, "%s", dead->instance);
    log_file_begin_record(&record, &identity, "end");
    audit_record_text(&record, "reason", "supervisor_lost");
    audit_record_text(&record, "detail", KILLED);
    return log_file_append_afterwards(dead->audit_path, &identity, audit_record_end(&record));
}

void removal_log_if_killed(const char *name)
{
    int lock = locks_try_name(name);
    struct sandbox_state *state = NULL;
    struct error ignored = {0};

    bool is_loaded = lock >= 0 && state_load(name, &state, &ignored) && state;

    /* The file is read again after the lock has shown it dead, as the supervisor's last act is to change it.
     */
    if (is_loaded && state_status(state) == SANDBOX_DEAD && state_load(name, &state, &ignored) && state &&
        !state->cause_of_end && log_loss(state)) {
        state->cause_of_end = KILLED;
        if (!state_save(state, &ignored))
            notice("%s", error_cause(&ignored).text);
    }
    error_clear(&ignored);
    close(lock);
}

bool removal_remove_quietly(const struct sandbox_state *state, struct error *error)
{
    const struct backend *backend = backends_for_state(state, error);
    struct sandbox_state *left;

    if (!backend || !stop(state, error) || !state_load(state->name, &left, error))
        return false;
    if (!left || strcmp(left->instance, state->instance) != 0)
        return true;
    if (!left->cause_of_end && !log_loss(left))
        notice("cannot note in %s that the supervisor was killed: %s", left->audit_path, strerror(errno));
    notice("%s had ended: %s", left->name, left->cause_of_end ? left->cause_of_end : KILLED);
    if (!backend->remove_remains(left, error))
        return false;
    git_mirror_recover();
    end_report_from_files(left);
    state_forget(left);
    return true;
}

bool removal_remove(const struct sandbox_state *state, struct error *error)
{
    struct log_tail tail = log_tail_open(state->audit_path);
    bool is_gone = removal_remove_quietly(state, error);

    end_report_from_log(&tail, state->instance);
    return is_gone;
}
