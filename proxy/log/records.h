/* The sidecar's audit records. A stream has one decision, and one `close` if that allowed it. */
#pragma once

#include "net/socket_address.h"
#include "proxy/core/facts.h"
#include "proxy/log/audit_log.h"

/* The stream that a record is about. */
struct records_subject {
    const char *event; /* of its decision */
    uint64_t connection_id;
    struct slice host;
    const struct stream_target *target;
    const struct stream_verdict *verdict;
    const struct stream_route *route;
};

struct records_totals {
    uint64_t bytes_up;
    uint64_t bytes_down;
    uint64_t duration_ms;
    enum party ended_by;
};

/* False if the log had no room for it. */
MUST_USE bool records_allow(struct audit_log *log, struct records_subject subject);

void records_deny(struct audit_log *log, struct records_subject subject, struct refusal refusal,
                  const struct evidence *evidence);
void records_close(struct audit_log *log, struct records_subject subject, struct refusal refusal,
                   struct records_totals totals);

/* When a request of an inspected stream has ended. `path` is empty unless paths are logged. */
void records_request(struct audit_log *log, struct records_subject subject, struct slice method,
                     struct slice path, const struct request_outcome *outcome, uint64_t duration_ms);

/* For a socket that never became a connection. */
void records_deny_unread(struct audit_log *log, uint64_t connection_id, enum reason reason);

/* For a connection to a port of the sandbox's loopback where nothing listens. */
void records_loopback_refused(struct audit_log *log, uint16_t port);

/* For a browser that has opened the link of a published port, or has sent a preflight. */
void records_link(struct audit_log *log, uint64_t connection_id, uint16_t port);

void records_probe(struct audit_log *log, uint64_t connection_id);
void records_approval(struct audit_log *log, const struct decision *decision, bool with_path);
/* The last two may be NULL. */
void records_start(struct audit_log *log, const struct policy *policy, const union socket_address *listen,
                   const char *confinement, const union socket_address *metrics, const char *machine);

/* A person has stopped a sidecar that runs alone. */
void records_cut_off(struct audit_log *log, const char *by);
void records_publish(struct audit_log *log, uint16_t port, const union socket_address *listen);
void records_reload(struct audit_log *log, const struct policy *policy);

/* For an event that has no fields of its own. */
void records_event(struct audit_log *log, const char *event);
