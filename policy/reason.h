/* Why a connection is refused or cut short, and how each reason is told to the client and the log. */
#pragma once

#include "base/slice.h"

enum reason {
    REASON_NONE,
    REASON_NOT_ALLOWED,
    REASON_DENIED_BY_RULE,
    REASON_DENIED_BY_USER,
    REASON_ISOLATED,
    REASON_IP_LITERAL,
    REASON_PORT_NOT_ALLOWED,
    REASON_PRIVATE_ADDRESS,
    REASON_BAD_REQUEST,
    REASON_HOST_MISMATCH,
    REASON_CLIENT_TIMEOUT,
    REASON_HEAD_TOO_LARGE,
    REASON_DNS_FAILURE,
    REASON_CONNECT_FAILURE,
    REASON_ORIGIN_TIMEOUT,
    REASON_BAD_RESPONSE,
    REASON_OVERLOADED,
    REASON_AUDIT_UNAVAILABLE,
    REASON_SHUTTING_DOWN,
    REASON_NOT_TLS,
    REASON_SNI_MISSING,
    REASON_SNI_MISMATCH,
    REASON_ECH_DENIED,
    REASON_CLIENT_CLOSED,
    REASON_IDLE_TIMEOUT,
    REASON_BAD_TOKEN,
    REASON_SERVICE_DOWN,
    REASON_REVOKED,
    REASON_UPLOAD_LIMIT,
    REASON_UPSTREAM_PROXY_FAILURE,
    REASON_FROZEN,
    REASON_CONNECTION_RESET,
    REASON_REQUEST_NOT_ALLOWED,
    REASON_REQUEST_DENIED,
    REASON_FOREIGN_CREDENTIAL,
    REASON_AMBIGUOUS_PATH,
    REASON_ORIGIN_CERTIFICATE,
    REASON_CLIENT_DISTRUST,
    REASON_UNKNOWN_ADDRESS,
    REASON_CROSS_SITE,
    REASON_BASE_POLICY,
    REASON_COUNT,
};

struct reason_facts {
    const char *word;        /* in the audit log, the status line and `postern check` */
    uint16_t status;         /* for a client that expects HTTP */
    uint8_t tls_alert;       /* for one that has begun TLS */
    const char *proxy_error; /* RFC 9209, section 2.3 */
    const char *cause;       /* a clause */
    const char *cure;        /* what to do next, in sentences */
};

/* A reason, or REASON_NONE for success. `detail` is a constant string that is more exact than the cause. */
struct refusal {
    enum reason reason;
    const char *detail;
};

const struct reason_facts *reason_facts(enum reason reason);

/* REASON_NONE for a word that is not a reason's. */
enum reason reason_named(struct slice word);

/* What runs a sidecar, where that takes away some cures. */
enum platform {
    PLATFORM_NONE,
    PLATFORM_DEERFLOW,   /* no `postern` command, and most keys of the policy cannot be set */
    PLATFORM_KUBERNETES, /* no flags or variables of the operator's */
    PLATFORM_COUNT,
};

const char *reason_cure(enum reason reason, enum platform platform);

/* The detail if there is one, else the reason's own cause. */
const char *reason_cause(struct refusal refusal);

static inline struct refusal refusal_of(enum reason reason, const char *detail)
{
    return (struct refusal){reason, detail};
}

#define NO_REFUSAL refusal_of(REASON_NONE, NULL)
