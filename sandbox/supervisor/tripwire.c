#include "sandbox/supervisor/tripwire.h"

#include "approval/client/messages.h"
#include "base/json.h"
#include "program/message.h"
#include "sandbox/control/operation.h"
#include "sandbox/supervisor/clients.h"
#include "sandbox/supervisor/idle_timer.h"

#include <stdio.h>
#include <string.h>

/* The trail shows each as: the first field, the words, the second field. */
static const struct {
    const char *reason;
    const char *first;
    const char *words;
    const char *second;
} violations[] = {
    {"sni_mismatch", "host", " with the SNI ", "sni"},
    {"host_mismatch", "host", " with the Host ", "http_host"},
    {OPERATION_PATH_ESCAPE, "operation", " ", "path"},
    {OPERATION_BLOCKED_COMMAND, "program", ", with ", "rule"},
};

struct freeze_explanation tripwire_explain(const struct supervisor *supervisor)
{
    const char *name = supervisor->sandbox->state.name;
    struct freeze_explanation explanation;

    snprintf(explanation.text, sizeof explanation.text,
             "%s is frozen after %u violation%s. Its operator can see why with `postern audit --denied "
             "--sandbox %s`, and then `postern resume %s`",
             name, supervisor->violations, supervisor->violations == 1 ? "" : "s", name, name);
    return explanation;
}

static void log_event(struct supervisor *supervisor, const char *event, const char *by)
{
    struct log_writer *log = &supervisor->log;
    struct audit_record record;

    log_writer_begin(log, &record, event);
    audit_record_number(&record, "violations", supervisor->violations);
    if (by)
        audit_record_text(&record, "decided_by", by);
    log_writer_report(log, &record, LOG_FREE);
}

/* The network goes first, as an engine takes its time. A sandbox that cannot be held is ended. */
static void freeze(struct supervisor *supervisor)
{
    struct sandbox *sandbox = supervisor->sandbox;
    struct error error = {0};

    supervisor->freeze = json_pack("{ss sI sO}", "freeze_id", random_id().text, "violations",
                                   (json_int_t)supervisor->violations, "trail", supervisor->trail);
    if (!sidecar_link_send(&sandbox->sidecar, "freeze", json_object()))
        sidecar_link_hang_up(&sandbox->sidecar);
    log_event(supervisor, "freeze", NULL);
    if (!sandbox->backend->freeze(sandbox, true, &error))
        context_end_sandbox(supervisor, "frozen", "it reached its freeze_after, and could not be frozen: %s",
                            error_cause(&error).text);
    error_clear(&error);
    context_set_status(supervisor, SANDBOX_FROZEN);
    clients_notify(supervisor, CONTROL_FROZEN, tripwire_explain(supervisor).text);
    gateway_link_report_freeze(&supervisor->gateway, supervisor->freeze);
}

void tripwire_note(struct supervisor *supervisor, const json_t *record)
{
    uint32_t limit = supervisor->sandbox->spec->settings.freeze_after;
    size_t kind = 0;

    while (kind < COUNT_OF(violations) && strcmp(json_text(record, "reason"), violations[kind].reason) != 0)
        kind++;
    if (limit == 0 || !supervisor->is_serving || supervisor->freeze || kind == COUNT_OF(violations))
        return;
    if (!supervisor->trail)
        supervisor->trail = json_array();
    if (json_array_size(supervisor->trail) == MESSAGES_TRAIL_MAX)
        json_array_remove(supervisor->trail, 0);
    json_array_append_new(
        supervisor->trail,
        json_pack("{ss ss so}", "time", json_text(record, "time"), "reason", violations[kind].reason, "what",
                  json_sprintf("%.255s%s%.255s", json_text(record, violations[kind].first),
                               violations[kind].words, json_text(record, violations[kind].second))));
    if (++supervisor->violations >= limit)
        freeze(supervisor);
}

bool tripwire_resume(struct supervisor *supervisor, const char *by, struct error *error)
{
    struct sandbox *sandbox = supervisor->sandbox;

    if (!supervisor->freeze)
        return error_add(error, "%s is not frozen", sandbox->state.name);
    log_event(supervisor, "resume", by);
    if (!sidecar_link_send(&sandbox->sidecar, "thaw", json_object()))
        sidecar_link_hang_up(&sandbox->sidecar);
    if (!sandbox->backend->freeze(sandbox, false, error)) {
        context_end_sandbox(supervisor, "frozen", "it was frozen, and could not be resumed");
        return false;
    }
    gateway_link_report_freeze(&supervisor->gateway, NULL);
    json_decref(supervisor->freeze);
    json_decref(supervisor->trail);
    supervisor->freeze = supervisor->trail = NULL;
    supervisor->violations = 0;
    context_set_status(supervisor, supervisor->is_cut_off ? SANDBOX_CUT_OFF : SANDBOX_RUNNING);
    clients_notify(supervisor, CONTROL_THAWED, "the sandbox has been resumed");
    idle_timer_reset(supervisor);
    return true;
}

void tripwire_take_verdict(struct supervisor *supervisor, const json_t *verdict)
{
    const char *by = json_text(verdict, "decided_by");
    struct error error = {0};

    if (!supervisor->freeze ||
        strcmp(json_text(verdict, "freeze_id"), json_text(supervisor->freeze, "freeze_id")) != 0)
        return;
    if (strcmp(json_text(verdict, "verdict"), "resume") == 0)
        tripwire_resume(supervisor, by, &error);
    else if (strcmp(json_text(verdict, "verdict"), "stop") == 0)
        context_stop_sandbox(supervisor, by);
    message_error(&error);
}
