#include "proxy/log/records.h"

#include "config/digest.h"

static void add_if_any(struct audit_record *record, const char *key, struct slice value)
{
    if (value.length > 0)
        audit_record_bytes(record, key, value);
}

static void add_refusal(struct audit_record *record, struct refusal refusal)
{
    if (refusal.reason)
        audit_record_text(record, "reason", reason_facts(refusal.reason)->word);
    if (refusal.detail)
        audit_record_text(record, "detail", refusal.detail);
}

static void begin_decision(struct audit_record *record, const struct audit_log *log, const char *event,
                           uint64_t id, struct refusal refusal)
{
    audit_log_begin(log, record, event);
    audit_record_number(record, "conn", id);
    audit_record_text(record, "decision", refusal.reason ? "deny" : "allow");
    add_refusal(record, refusal);
}

static void add_stream(struct audit_record *record, struct records_subject subject)
{
    add_if_any(record, "method", slice_of(subject.target->method));
    add_if_any(record, "host", subject.host);
    if (subject.target->port)
        audit_record_number(record, "port", subject.target->port);
    add_if_any(record, "request_id", slice_of(subject.verdict->request.text));
    if (subject.verdict->service)
        audit_record_text(record, "service", service_protocol_words[subject.verdict->service->protocol]);
    if (subject.target->host_port) {
        audit_record_text(record, "service", service_protocol_words[PROTOCOL_OTHER]);
        audit_record_number(record, "host_port", subject.target->host_port);
    }
    if (subject.target->is_transparent)
        audit_record_true(record, "transparent");
    if (subject.verdict->would_deny)
        audit_record_true(record, "would_deny");
    if (subject.route->uses_upstream)
        audit_record_true(record, "upstream_proxy");
    if (subject.route->has_address)
        audit_record_text(record, "address", address_format(&subject.route->address).text);
    if (subject.target->has_ech)
        audit_record_true(record, "ech");
}

bool records_allow(struct audit_log *log, struct records_subject subject)
{
    struct audit_record record;

    begin_decision(&record, log, subject.event, subject.connection_id, NO_REFUSAL);
    add_stream(&record, subject);
    if (subject.verdict->is_inspected)
        audit_record_true(&record, "inspected");
    if (subject.verdict->rule)
        audit_record_text(&record, "rule", subject.verdict->rule->text);
    else if (subject.verdict->grant != DECISION_NONE)
        audit_record_text(&record, "grant", decision_kind_words[subject.verdict->grant]);
    return audit_log_add(log, &record, AUDIT_ORDINARY);
}

/* As many as fit, so that the operator can write a service for the name in one go. */
static void add_answers(struct audit_record *record, struct address_list answers)
{
    char text[AUDIT_VALUE_MAX];
    struct writer joined = WRITER_OVER(text);

    for (size_t i = 0; answers.count > 1 && i < answers.count && i < SERVICE_RANGES_MAX; i++)
        writer_format(&joined, "%s%s", i > 0 ? "," : "", address_format(&answers.items[i]).text);
    add_if_any(record, "answers", writer_result(&joined));
}

void records_deny(struct audit_log *log, struct records_subject subject, struct refusal refusal,
                  const struct evidence *evidence)
{
    struct audit_record record;

    begin_decision(&record, log, subject.event, subject.connection_id, refusal);
    add_stream(&record, subject);
    if (refusal.reason == REASON_DENIED_BY_RULE)
        audit_record_text(&record, "rule", subject.verdict->rule->text);
    if (evidence->address) {
        audit_record_text(&record, "address", address_format(evidence->address).text);
        audit_record_text(&record, "address_class", address_class_word(evidence->address_class));
        add_answers(&record, evidence->answers);
    }
    add_if_any(&record, "target", evidence->malformed);
    add_if_any(&record, "sni", evidence->sni);
    add_if_any(&record, "http_host", evidence->http_host);
    audit_log_add(log, &record, AUDIT_FLOODABLE);
}

void records_request(struct audit_log *log, struct records_subject subject, struct slice method,
                     struct slice path, const struct request_outcome *outcome, uint64_t duration_ms)
{
    struct audit_record record;

    audit_log_begin(log, &record, "request");
    audit_record_number(&record, "conn", subject.connection_id);
    audit_record_text(&record, "decision", outcome->was_sent ? "allow" : "deny");
    add_refusal(&record, outcome->refusal);
    add_if_any(&record, "method", method);
    add_if_any(&record, "host", subject.host);
    audit_record_number(&record, "port", subject.target->port);
    audit_record_text(&record, "http", outcome->version);
    audit_record_text(&record, "kind", outcome->is_write ? "write" : "read");
    if (outcome->status)
        audit_record_number(&record, "status", outcome->status);
    add_if_any(&record, "rule", slice_of(outcome->rule));
    add_if_any(&record, "secret", slice_of(outcome->secret));
    add_if_any(&record, "misplaced_secret", slice_of(outcome->misplaced_secret));
    add_if_any(&record, "request_id", slice_of(outcome->request.text));
    if (outcome->grant != DECISION_NONE)
        audit_record_text(&record, "grant", decision_kind_words[outcome->grant]);
    if (outcome->would_deny)
        audit_record_true(&record, "would_deny");
    add_if_any(&record, "http_host", slice_first(slice_of(outcome->claimed_host), AUDIT_VALUE_MAX / 2));
    audit_record_number(&record, "bytes_up", outcome->bytes_up);
    audit_record_number(&record, "bytes_down", outcome->bytes_down);
    audit_record_number(&record, "duration_ms", duration_ms);
    if (path.length > 0)
        audit_record_rest(&record, "path", path);
    audit_log_add(log, &record, outcome->was_sent ? AUDIT_ORDINARY : AUDIT_FLOODABLE);
}

void records_deny_unread(struct audit_log *log, uint64_t connection_id, enum reason reason)
{
    struct audit_record record;

    begin_decision(&record, log, "egress", connection_id, refusal_of(reason, NULL));
    audit_log_add(log, &record, AUDIT_FLOODABLE);
}

void records_loopback_refused(struct audit_log *log, uint16_t port)
{
    struct audit_record record;

    audit_log_begin(log, &record, "loopback_refused");
    audit_record_number(&record, "port", port);
    audit_log_add(log, &record, AUDIT_FLOODABLE);
}

void records_link(struct audit_log *log, uint64_t connection_id, uint16_t port)
{
    struct audit_record record;

    audit_log_begin(log, &record, "link");
    audit_record_number(&record, "conn", connection_id);
    audit_record_number(&record, "port", port);
    audit_log_add(log, &record, AUDIT_FLOODABLE);
}

void records_probe(struct audit_log *log, uint64_t connection_id)
{
    struct audit_record record;

    audit_log_begin(log, &record, "probe");
    audit_record_number(&record, "conn", connection_id);
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

void records_approval(struct audit_log *log, const struct decision *decision, bool with_path)
{
    struct audit_record record;

    audit_log_begin(log, &record, "approval");
    audit_record_text(&record, "request_id", decision->id.text);
    audit_record_text(&record, "host", decision->host.text);
    audit_record_number(&record, "port", decision->port);
    add_if_any(&record, "method", slice_of(decision->line.method));
    audit_record_text(&record, "decision", decision_kind_words[decision->kind]);
    if (decision->kind == DECISION_ALLOW_TEMPORARY)
        audit_record_number(&record, "seconds_left", decision->seconds_left);
    add_if_any(&record, "decided_by", slice_of(decision->by));
    if (with_path && decision->line.path[0])
        audit_record_rest(&record, "path", slice_of(decision->line.path));
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

void records_close(struct audit_log *log, struct records_subject subject, struct refusal refusal,
                   struct records_totals totals)
{
    static const char *const parties[] = {
        [PARTY_PROXY] = "proxy", [PARTY_CLIENT] = "client", [PARTY_ORIGIN] = "origin"};
    struct audit_record record;

    audit_log_begin(log, &record, "close");
    audit_record_number(&record, "conn", subject.connection_id);
    add_if_any(&record, "host", subject.host);
    audit_record_number(&record, "port", subject.target->port);
    audit_record_number(&record, "bytes_up", totals.bytes_up);
    audit_record_number(&record, "bytes_down", totals.bytes_down);
    audit_record_number(&record, "duration_ms", totals.duration_ms);
    audit_record_text(&record, "ended_by", parties[totals.ended_by]);
    if (subject.verdict->would_deny)
        audit_record_true(&record, "would_deny");
    add_refusal(&record, refusal);
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

static void add_policy(struct audit_record *record, const struct policy *policy)
{
    struct digest digest;

    if (digest_policy(policy, &digest))
        audit_record_text(record, "digest", digest.text);
    audit_record_text(record, "mode", policy_mode_words[policy->mode]);
    if (!policy->enforces)
        audit_record_true(record, "learning");
}

void records_start(struct audit_log *log, const struct policy *policy, const union socket_address *listen,
                   const char *confinement, const union socket_address *metrics, const char *machine)
{
    struct audit_record record;

    audit_log_begin(log, &record, "start");
    add_policy(&record, policy);
    audit_record_text(&record, "listen", socket_address_format(listen).text);
    audit_record_text(&record, "version", POSTERN_VERSION);
    audit_record_text(&record, "confinement", confinement);
    if (metrics)
        audit_record_text(&record, "metrics", socket_address_format(metrics).text);
    if (machine)
        audit_record_text(&record, "machine", machine);
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

void records_cut_off(struct audit_log *log, const char *by)
{
    struct audit_record record;

    audit_log_begin(log, &record, "freeze");
    audit_record_text(&record, "decided_by", by);
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

void records_publish(struct audit_log *log, uint16_t port, const union socket_address *listen)
{
    struct audit_record record;

    audit_log_begin(log, &record, "publish");
    audit_record_number(&record, "port", port);
    audit_record_text(&record, "listen", socket_address_format(listen).text);
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

void records_reload(struct audit_log *log, const struct policy *policy)
{
    struct audit_record record;

    audit_log_begin(log, &record, "reload");
    add_policy(&record, policy);
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

void records_event(struct audit_log *log, const char *event)
{
    struct audit_record record;

    audit_log_begin(log, &record, event);
    audit_log_add(log, &record, AUDIT_ORDINARY);
}
