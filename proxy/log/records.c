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

static const char *direction(const struct connection *conn)
{
    return conn->published ? "ingress" : "egress";
}

static void begin_decision(struct audit_record *record, const struct audit_log *log, const char *event,
                           uint64_t id, struct refusal refusal)
{
    audit_log_begin(log, record, event);
    audit_record_number(record, "conn", id);
    audit_record_text(record, "decision", refusal.reason ? "deny" : "allow");
    add_refusal(record, refusal);
}

static void add_request(struct audit_record *record, const struct connection *conn, struct slice host)
{
    add_if_any(record, "method", slice_of(conn->method));
    add_if_any(record, "host", host);
    if (conn->port)
        audit_record_number(record, "port", conn->port);
    add_if_any(record, "request_id", slice_of(conn->request.text));
    if (conn->service)
        audit_record_text(record, "service", service_protocol_words[conn->service->protocol]);
    if (conn->would_deny)
        audit_record_true(record, "would_deny");
    if (conn->is_chained)
        audit_record_true(record, "upstream_proxy");
    if (conn->origin && !conn->is_chained_by_name)
        audit_record_text(record, "address", address_format(&conn->address).text);
    if (conn->has_ech)
        audit_record_true(record, "ech");
}

bool records_allow(const struct connection *conn)
{
    struct audit_record record;

    begin_decision(&record, &conn->proxy->log, direction(conn), conn->id, NO_REFUSAL);
    add_request(&record, conn, slice_of(connection_host(conn)));
    if (conn->rule)
        audit_record_text(&record, "rule", conn->rule->text);
    else if (conn->grant != DECISION_NONE)
        audit_record_text(&record, "grant", decision_kind_words[conn->grant]);
    if (!audit_log_add(&conn->proxy->log, &record, AUDIT_ORDINARY))
        return false;
    conn->proxy->counts.by_reason[REASON_NONE] += !conn->published;
    conn->proxy->counts.would_deny += conn->would_deny;
    return true;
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

void records_deny(const struct connection *conn, struct refusal refusal, const struct evidence *evidence)
{
    struct audit_record record;

    begin_decision(&record, &conn->proxy->log, direction(conn), conn->id, refusal);
    add_request(&record, conn,
                evidence->literal.length > 0 ? evidence->literal : slice_of(connection_host(conn)));
    if (refusal.reason == REASON_DENIED_BY_RULE)
        audit_record_text(&record, "rule", conn->rule->text);
    if (evidence->address) {
        audit_record_text(&record, "address", address_format(evidence->address).text);
        audit_record_text(&record, "address_class", address_class_word(evidence->address_class));
        add_answers(&record, evidence->answers);
    }
    conn->proxy->counts.by_reason[refusal.reason] += !conn->published;
    add_if_any(&record, "target", evidence->malformed);
    add_if_any(&record, "sni", evidence->sni);
    add_if_any(&record, "http_host", evidence->http_host);
    audit_log_add(&conn->proxy->log, &record, AUDIT_FLOODABLE);
}

void records_deny_unread(struct audit_log *log, uint64_t id, enum reason reason)
{
    struct audit_record record;

    begin_decision(&record, log, "egress", id, refusal_of(reason, NULL));
    audit_log_add(log, &record, AUDIT_FLOODABLE);
}

void records_probe(const struct connection *conn)
{
    struct audit_record record;

    audit_log_begin(&conn->proxy->log, &record, "probe");
    audit_record_number(&record, "conn", conn->id);
    audit_log_add(&conn->proxy->log, &record, AUDIT_ORDINARY);
}

void records_approval(struct audit_log *log, const struct decision *decision)
{
    struct audit_record record;

    audit_log_begin(log, &record, "approval");
    audit_record_text(&record, "request_id", decision->id.text);
    audit_record_text(&record, "host", decision->host.text);
    audit_record_number(&record, "port", decision->port);
    audit_record_text(&record, "decision", decision_kind_words[decision->kind]);
    if (decision->kind == DECISION_ALLOW_TEMPORARY)
        audit_record_number(&record, "seconds_left", decision->seconds_left);
    add_if_any(&record, "decided_by", slice_of(decision->by));
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

void records_close(const struct connection *conn, struct refusal refusal)
{
    static const char *const parties[] = {
        [PARTY_PROXY] = "proxy", [PARTY_CLIENT] = "client", [PARTY_ORIGIN] = "origin"};
    struct audit_record record;

    audit_log_begin(&conn->proxy->log, &record, "close");
    audit_record_number(&record, "conn", conn->id);
    add_if_any(&record, "host", slice_of(connection_host(conn)));
    audit_record_number(&record, "port", conn->port);
    audit_record_number(&record, "bytes_up", conn->up.bytes_written);
    audit_record_number(&record, "bytes_down", conn->down.bytes_written);
    audit_record_number(&record, "duration_ms", uv_now(&conn->proxy->loop) - conn->opened_at);
    audit_record_text(&record, "ended_by", parties[conn->ended_by]);
    if (conn->would_deny)
        audit_record_true(&record, "would_deny");
    add_refusal(&record, refusal);
    audit_log_add(&conn->proxy->log, &record, AUDIT_ORDINARY);
    conn->proxy->counts.bytes_up += conn->published ? 0 : conn->up.bytes_written;
    conn->proxy->counts.bytes_down += conn->published ? 0 : conn->down.bytes_written;
}

void records_add_policy(struct audit_record *record, const struct policy *policy)
{
    struct digest digest;

    if (digest_policy(policy, &digest))
        audit_record_text(record, "digest", digest.text);
    audit_record_text(record, "mode", policy_mode_words[policy->mode]);
    if (!policy->enforces)
        audit_record_true(record, "learning");
}

void records_reload(struct proxy *proxy)
{
    struct audit_record record;

    audit_log_begin(&proxy->log, &record, "reload");
    records_add_policy(&record, proxy->policy);
    audit_log_add(&proxy->log, &record, AUDIT_ORDINARY);
}
