/* A connection's audit records: one `egress` or `ingress`, and one `close` if that allowed it. */
#pragma once

#include "proxy/core/connection.h"

/* False if the log had no room for it. */
MUST_USE bool records_allow(const struct connection *conn);

void records_deny(const struct connection *conn, struct refusal refusal, const struct evidence *evidence);

/* For a socket that never became a connection. */
void records_deny_unread(struct audit_log *log, uint64_t id, enum reason reason);

void records_probe(const struct connection *conn);

void records_approval(struct audit_log *log, const struct decision *decision);

void records_close(const struct connection *conn, struct refusal refusal);

/* The fields that `start` and `reload` share. */
void records_add_policy(struct audit_record *record, const struct policy *policy);

void records_reload(struct proxy *proxy);
