#include "policy/reason.h"

/* RFC 8446, section 6. */
enum {
    ACCESS_DENIED = 49,
    DECODE_ERROR = 50,
    INTERNAL_ERROR = 80,
    MISSING_EXTENSION = 109,
};

/* clang-format off */
static const struct reason_facts reasons[REASON_COUNT] = {
    [REASON_NOT_ALLOWED] = {"not_allowed", 403, ACCESS_DENIED, "http_request_denied",
        "the name is not on the allowlist",
        "Ask the operator to add it to allow_domains, or to pass it with --allow."},
    [REASON_DENIED_BY_RULE] = {"denied_by_rule", 403, ACCESS_DENIED, "http_request_denied",
        "a deny rule covers the name",
        "The operator has forbidden it in deny_domains. Use another source."},
    [REASON_BASE_POLICY] = {"base_policy", 403, ACCESS_DENIED, "http_request_denied",
        "the base policy forbids the name",
        "No flag, file or approval can allow it, and only an administrator can change that. Use another source."},
    [REASON_DENIED_BY_USER] = {"denied_by_user", 403, ACCESS_DENIED, "http_request_denied",
        "a person has denied the name",
        "Trying again will not help. Use another source."},
    [REASON_ISOLATED] = {"isolated", 403, ACCESS_DENIED, "http_request_denied",
        "this sandbox has no network access",
        "Work without the network, or ask the operator for mode: allowlist."},
    [REASON_IP_LITERAL] = {"ip_literal", 403, ACCESS_DENIED, "destination_ip_prohibited",
        "the target is an IP address, and only names can be allowed",
        "Use the host's name."},
    [REASON_PORT_NOT_ALLOWED] = {"port_not_allowed", 403, ACCESS_DENIED, "http_request_denied",
        "only HTTPS on port 443 and HTTP on port 80 are open",
        "Use an https:// URL without a port; for git, in place of SSH too."},
    [REASON_PRIVATE_ADDRESS] = {"private_address", 403, ACCESS_DENIED, "destination_ip_prohibited",
        "the name resolves to an address that is not public",
        "Only public addresses can be reached. The operator's audit log has the address."},
    [REASON_BAD_REQUEST] = {"bad_request", 400, DECODE_ERROR, "http_request_error",
        "the request is malformed",
        "Send CONNECT name:443 for HTTPS, or one HTTP/1.1 request for an http:// URL."},
    [REASON_HOST_MISMATCH] = {"host_mismatch", 400, ACCESS_DENIED, "http_request_error",
        "the Host header differs from the target",
        "Name the same host and port in both."},
    [REASON_CLIENT_TIMEOUT] = {"client_timeout", 408, INTERNAL_ERROR, "http_request_error",
        "the request did not arrive in time",
        "Connect again, and send the request at once."},
    [REASON_HEAD_TOO_LARGE] = {"head_too_large", 431, DECODE_ERROR, "http_request_error",
        "the head is larger than 64 KiB",
        "Send fewer or shorter headers."},
    [REASON_DNS_FAILURE] = {"dns_failure", 502, INTERNAL_ERROR, "dns_error",
        "the name could not be resolved",
        "The name is allowed. Check its spelling, or try again later."},
    [REASON_CONNECT_FAILURE] = {"connect_failure", 502, INTERNAL_ERROR, "destination_unavailable",
        "the host could not be reached",
        "The name is allowed. Try again later."},
    [REASON_ORIGIN_TIMEOUT] = {"upstream_timeout", 504, INTERNAL_ERROR, "connection_timeout",
        "the host did not answer in time",
        "The name is allowed. Try again later."},
    [REASON_BAD_RESPONSE] = {"bad_response", 502, INTERNAL_ERROR, "http_protocol_error",
        "the host's response is malformed",
        "The fault is the host's. Try its https:// URL."},
    [REASON_OVERLOADED] = {"overloaded", 503, INTERNAL_ERROR, "connection_limit_reached",
        "the proxy has no room for another connection",
        "Close some connections and try again, or ask the operator to raise network.limits."},
    [REASON_AUDIT_UNAVAILABLE] = {"audit_unavailable", 503, INTERNAL_ERROR, "proxy_internal_error",
        "the audit log cannot be written",
        "No connection is allowed until it can be logged. Tell the operator, and try again later."},
    [REASON_SHUTTING_DOWN] = {"shutting_down", 503, INTERNAL_ERROR, "proxy_internal_error",
        "the proxy is stopping",
        "Try again when it is back."},
    [REASON_NOT_TLS] = {"not_tls", 400, DECODE_ERROR, "http_request_error",
        "the tunnel does not start with a TLS ClientHello",
        "Only TLS may pass on port 443."},
    [REASON_SNI_MISSING] = {"sni_missing", 403, MISSING_EXTENSION, "http_request_denied",
        "the ClientHello has no server name",
        "Turn on SNI in the client."},
    [REASON_SNI_MISMATCH] = {"sni_mismatch", 403, ACCESS_DENIED, "http_request_denied",
        "the ClientHello's server name differs from the target",
        "Name the same host in both."},
    [REASON_ECH_DENIED] = {"ech_denied", 403, ACCESS_DENIED, "http_request_denied",
        "the ClientHello carries ECH, which the policy denies",
        "Turn off Encrypted Client Hello in the client."},
    [REASON_CLIENT_CLOSED] = {"client_closed", 400, DECODE_ERROR, "http_request_error",
        "the client left before its request was whole",
        "Send the whole request before closing."},
    [REASON_IDLE_TIMEOUT] = {"idle_timeout", 504, INTERNAL_ERROR, "connection_read_timeout",
        "neither side sent anything for too long",
        "Connect again, or ask the operator to raise network.limits.idle_timeout."},
    [REASON_BAD_TOKEN] = {"bad_token", 403, ACCESS_DENIED, "http_request_denied",
        "the request does not have the sandbox's token",
        "Open the sandbox's link, or send the header X-Postern-Token. `postern ls --json` has both."},
    [REASON_SERVICE_DOWN] = {"service_down", 502, INTERNAL_ERROR, "connection_refused",
        "nothing in the sandbox listens on the published port",
        "Start the server. In a container it must listen on 0.0.0.0."},
    [REASON_REVOKED] = {"revoked", 403, ACCESS_DENIED, "http_request_denied",
        "a person has revoked the grant for the name",
        "Use another source."},
    [REASON_UPLOAD_LIMIT] = {"upload_limit", 403, ACCESS_DENIED, "http_request_denied",
        "the sandbox has sent all that it may under this rule or grant",
        "Trying again will not help. Ask the operator to raise the policy's upload_limit."},
    [REASON_UPSTREAM_PROXY_FAILURE] = {"upstream_proxy_failure", 502, INTERNAL_ERROR, "destination_unavailable",
        "the upstream proxy could not be reached",
        "The name is allowed. Tell the operator, who can check network.upstream_proxy."},
    [REASON_FROZEN] = {"frozen", 403, ACCESS_DENIED, "http_request_denied",
        "the sandbox is frozen, after too many violations",
        "Only the operator can resume it."},
    [REASON_CONNECTION_RESET] = {"connection_reset", 502, INTERNAL_ERROR, "connection_terminated",
        "one side reset the connection, or stopped answering",
        "What has arrived may be incomplete. Try again."},
    [REASON_REQUEST_NOT_ALLOWED] = {"request_not_allowed", 403, ACCESS_DENIED, "http_request_denied",
        "the host is allowed, but no rule allows this method and path",
        "Other requests may work. For this one, ask the operator to add a rule to network.requests."},
    [REASON_REQUEST_DENIED] = {"request_denied", 403, ACCESS_DENIED, "http_request_denied",
        "a deny rule covers this method and path",
        "Sending the same request again will not help."},
    [REASON_FOREIGN_CREDENTIAL] = {"foreign_credential", 403, ACCESS_DENIED, "http_request_denied",
        "the request has another credential than the one that the operator gave for this host",
        "Send the value of the sandbox's own variable for it, unchanged, or send no credential."},
    [REASON_AMBIGUOUS_PATH] = {"ambiguous_path", 400, DECODE_ERROR, "http_request_error",
        "a server could read the path in two ways",
        "Write the path plainly, without dot segments, doubled slashes or backslashes."},
    [REASON_ORIGIN_CERTIFICATE] = {"origin_certificate", 502, INTERNAL_ERROR, "tls_certificate_error",
        "the host's certificate could not be verified",
        "Nothing was sent. If a private authority has signed it, the operator can name that in SSL_CERT_FILE."},
    [REASON_CLIENT_DISTRUST] = {"client_distrust", 403, ACCESS_DENIED, "tls_alert_received",
        "the client refused the sandbox's own certificate authority",
        "Make the client trust the file that SSL_CERT_FILE names in the sandbox."},
    [REASON_UNKNOWN_ADDRESS] = {"unknown_address", 403, ACCESS_DENIED, "destination_not_found",
        "no name has this synthetic address now",
        "Look the name up again, and connect to the address in the answer."},
    [REASON_CROSS_SITE] = {"cross_site", 403, ACCESS_DENIED, "http_request_denied",
        "the request comes from another site",
        "Open the sandbox's link, or type this address yourself."},
};

/* Where the cure above would not hold. */
static const char *const platform_cures[PLATFORM_COUNT][REASON_COUNT] = {
    [PLATFORM_DEERFLOW] = {
        [REASON_NOT_ALLOWED] = "Ask the operator to add it to sandbox.network.allow_domains in DeerFlow's config.yaml.",
        [REASON_DENIED_BY_RULE] = "Use another source.",
        [REASON_DENIED_BY_USER] = "Use another source. Trying again makes a new request.",
        [REASON_ISOLATED] = "Work without the network, or ask the operator for sandbox.network.mode: allowlist.",
        [REASON_OVERLOADED] = "Close some connections and try again.",
        [REASON_IDLE_TIMEOUT] = "Connect again.",
        [REASON_BAD_TOKEN] = "Send DeerFlow's token for this sandbox in one X-DeerFlow-Relay-Token header.",
        [REASON_UPLOAD_LIMIT] = "Trying again will not help.",
        [REASON_UPSTREAM_PROXY_FAILURE] = "The name is allowed. Try again later.",
        [REASON_FROZEN] = "Tell the operator.",
    },
    [PLATFORM_KUBERNETES] = {
        [REASON_NOT_ALLOWED] = "Ask the operator to add it to allow_domains in the pod's ConfigMap.",
        [REASON_ORIGIN_CERTIFICATE] =
            "Nothing was sent. If a private authority has signed it, the operator can add that to the chart's authorities.",
    },
};
/* clang-format on */

const struct reason_facts *reason_facts(enum reason reason)
{
    INVARIANT(reason > REASON_NONE && reason < REASON_COUNT);
    return &reasons[reason];
}

enum reason reason_named(struct slice word)
{
    enum reason reason = REASON_COUNT - 1;

    while (reason > REASON_NONE && !slice_equals(word, reasons[reason].word))
        reason--;
    return reason;
}

const char *reason_cure(enum reason reason, enum platform platform)
{
    const char *cure = reason_facts(reason)->cure;

    return platform_cures[platform][reason] ? platform_cures[platform][reason] : cure;
}

const char *reason_cause(struct refusal refusal)
{
    return refusal.detail ? refusal.detail : reason_facts(refusal.reason)->cause;
}
