#include "proxy/records.h"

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
    if (conn->origin)
        audit_record_text(record, "address", socket_address_format_ip(&conn->address).text);
    if (conn->has_ech)
        audit_record_true(record, "ech");
}

bool records_allow(const struct connection *conn)
{
    struct audit_record record;

    begin_decision(&record, &conn->proxy->log, direction(conn), conn->id, NO_REFUSAL);
    add_request(&record, conn, hostname_slice(&conn->host));
    if (conn->rule)
        audit_record_text(&record, "rule", conn->rule->text);
    return audit_log_add(&conn->proxy->log, &record, AUDIT_ORDINARY);
}

void records_deny(const struct connection *conn, struct refusal refusal, const struct evidence *evidence)
{
    struct audit_record record;

    begin_decision(&record, &conn->proxy->log, direction(conn), conn->id, refusal);
    add_request(&record, conn,
                evidence->literal.length > 0 ? evidence->literal : hostname_slice(&conn->host));
    if (refusal.reason == REASON_DENIED_BY_RULE)
        audit_record_text(&record, "rule", conn->rule->text);
    if (evidence->address) {
        audit_record_text(&record, "address", socket_address_format_ip(evidence->address).text);
        audit_record_text(&record, "address_class", address_class_word(evidence->address_class));
    }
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

void records_approval(struct audit_log *log, const struct ruling *ruling)
{
    struct audit_record record;

    audit_log_begin(log, &record, "approval");
    audit_record_text(&record, "request_id", ruling->id.text);
    audit_record_text(&record, "host", ruling->host.text);
    audit_record_number(&record, "port", ruling->port);
    audit_record_text(&record, "decision", ledger_decision_words[ruling->decision]);
    if (ruling->decision == DECISION_ALLOW_TEMPORARY)
        audit_record_number(&record, "seconds_left", ruling->seconds_left);
    add_if_any(&record, "decided_by", slice_of(ruling->by));
    audit_log_add(log, &record, AUDIT_ORDINARY);
}

void records_close(const struct connection *conn, struct refusal refusal)
{
    static const char *const parties[] = {
        [PARTY_PROXY] = "proxy", [PARTY_CLIENT] = "client", [PARTY_ORIGIN] = "origin"};
    struct audit_record record;

    audit_log_begin(&conn->proxy->log, &record, "close");
    audit_record_number(&record, "conn", conn->id);
    add_if_any(&record, "host", hostname_slice(&conn->host));
    audit_record_number(&record, "port", conn->port);
    audit_record_number(&record, "bytes_up", conn->up.bytes_written);
    audit_record_number(&record, "bytes_down", conn->down.bytes_written);
    audit_record_number(&record, "duration_ms", uv_now(&conn->proxy->loop) - conn->opened_at);
    audit_record_text(&record, "ended_by", parties[conn->ended_by]);
    add_refusal(&record, refusal);
    audit_log_add(&conn->proxy->log, &record, AUDIT_ORDINARY);
}
