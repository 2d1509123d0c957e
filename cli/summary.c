#include "cli/summary.h"

#include <inttypes.h>
#include <string.h>

#include "approval/client/login.h"
#include "init/protocol.h"
#include "policy/service.h"
#include "program/message.h"
#include "sandbox/host_ports.h"
#include "sandbox/log/refusals.h"

/* The flag is parsed first: its parts are the sandbox's choice, and it is meant to be pasted into a shell. */
static const char *service_flag(const struct refusals_row *row)
{
    const char *addresses = row->answers[0] ? row->answers : row->address;
    const char *wanted = arena_format("%s:%u%s%s", row->host, row->port, addresses[0] ? "=" : "", addresses);
    struct problems *problems = arena_alloc(sizeof *problems);
    struct services services = {0};

    service_add_text(&services, slice_of(wanted), problems);
    const char *url = problems->count ? NULL : arena_string(service_format(&services.items[0]).text);
    free(services.items);
    if (!url)
        return NULL;
    const char *flag = strstr(url, "://") + strlen("://");
    return arena_format(strchr(flag, '[') ? "--service '%s'" : "--service %s", flag);
}

static bool could_be_a_service(const struct refusals_row *row)
{
    bool has_fitting_reason = row->reason == REASON_PRIVATE_ADDRESS ||
                              row->reason == REASON_PORT_NOT_ALLOWED || row->reason == REASON_IP_LITERAL;

    return has_fitting_reason && !row->was_cut && !row->is_of_a_service &&
           strcmp(row->address_class, "synthetic") != 0 && strcmp(row->address_class, "denied") != 0;
}

/* The names by which people mean the machine around a sandbox. */
static bool means_the_host(const struct refusals_row *row)
{
    static const char *const names[] = {
        "localhost", "127.0.0.1", "[::1]", "0.0.0.0", "host.docker.internal", "host.containers.internal"};
    bool is_by_policy = row->reason == REASON_PORT_NOT_ALLOWED || row->reason == REASON_IP_LITERAL ||
                        row->reason == REASON_NOT_ALLOWED;

    for (size_t i = 0; is_by_policy && !row->is_of_a_service && i < COUNT_OF(names); i++) {
        if (strcmp(row->host, names[i]) == 0)
            return true;
    }
    return false;
}

/* NULL if the reason's own words are all that there is to say. */
static const char *explain_inspection(const struct refusals_row *row, const char *cause)
{
    switch (row->reason) {
    case REASON_REQUEST_NOT_ALLOWED:
        return arena_format("%s. To allow it, add a rule to network.requests%s", cause,
                            row->path[0] ? "" : "; --audit-paths shows its path");
    case REASON_REQUEST_DENIED:
        return row->rule[0] && !row->detail[0] ? arena_format("the host's deny list has \"%s\"", row->rule)
                                               : NULL;
    case REASON_FOREIGN_CREDENTIAL:
        return arena_format("%s. If you trust it, give the secret \"other_credentials: allow\"", cause);
    case REASON_ORIGIN_CERTIFICATE:
        return arena_format("%s. If a private authority has signed it, set SSL_CERT_FILE for postern", cause);
    case REASON_CLIENT_DISTRUST:
        return arena_format("%s. Point the client's own setting for certificates at " TRUST_FOLDER
                            "/bundle.pem. If it pins "
                            "its certificates, use --allow for this host, without a secret or rules",
                            cause);
    default:
        return NULL;
    }
}

/* NULL if no person has been asked. */
static const char *advise_on_request(const struct refusals_row *row, const struct sandbox_state *state)
{
    const char *flags = login_flags_for(state->gateway_url, state->token_path);

    if (!row->request_id[0] || means_the_host(row))
        return NULL;
    if (row->reason == REASON_DENIED_BY_USER)
        return arena_format("to be asked again: postern revoke %.8s%s", row->request_id, flags);
    if (row->reason != REASON_NOT_ALLOWED && row->reason != REASON_REQUEST_NOT_ALLOWED)
        return NULL;
    return arena_format("to allow it: postern approve %.8s%s%s", row->request_id,
                        row->reason == REASON_NOT_ALLOWED ? "" : " --for once", flags);
}

static const char *explain(const struct refusals_row *row)
{
    struct hostname name = {0};

    if (row->reason == REASON_NONE)
        return "see the log";
    const char *cause = row->detail[0] ? row->detail : reason_facts(row->reason)->cause;
    bool is_name = hostname_parse(slice_of(row->host), &name) == HOSTNAME_VALID;

    const char *of_inspection = explain_inspection(row, cause);
    if (of_inspection)
        return of_inspection;
    if (means_the_host(row))
        return host_ports_find_owner(&(struct spec){0}, row->port)
                   ? "that port of this machine is Postern's own, which no sandbox may reach"
                   : arena_format("for this machine's own port: --host-port %u, and connect to localhost",
                                  row->port);
    if (row->reason == REASON_ISOLATED && strcmp(row->host, "localhost") == 0)
        return arena_format("to allow it: --mode allowlist --host-port %u", row->port);
    if (row->reason == REASON_UNKNOWN_ADDRESS && row->detail[0])
        return arena_format("%s. Start it again, with a wider range", cause);
    if (row->reason == REASON_UNKNOWN_ADDRESS)
        return arena_format("%s. The client must look the name up again", cause);

    if (row->reason == REASON_NOT_ALLOWED && is_name)
        return arena_format("to allow it: --allow %s", name.text);
    if (row->reason == REASON_ISOLATED && is_name)
        return arena_format("to allow it: --mode allowlist --allow %s", name.text);
    if (row->reason == REASON_DENIED_BY_RULE)
        return arena_format("deny_domains has %s", row->rule);
    if (row->reason == REASON_PRIVATE_ADDRESS && row->address[0])
        cause = arena_format("%s (%s)", cause, row->address);

    const char *flag = could_be_a_service(row) ? service_flag(row) : NULL;
    return flag ? arena_format("%s. If you trust it: %s", cause, flag) : cause;
}

/* Requests and grants end with their sandbox, so they are of use only while it lasts. */
static void print_row(const struct refusals_row *row, const struct sandbox_state *state, bool lasts)
{
    const char *advice = lasts ? advise_on_request(row, state) : NULL;
    const char *target = row->host[0]
                             ? arena_format("  %s%s%s:%u%.200s", row->method, row->method[0] ? " " : "",
                                            row->host, row->port, row->path)
                             : "  (no name)";
    const char *times = row->count > 1 ? arena_format(", %" PRIu64 " times", row->count) : "";

    message_from(target, "%s%s; %s", row->reason_word, times, advice ? advice : explain(row));
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);

    return value && value[0];
}

static void suggest_upstream_proxy(const struct refusals *refusals)
{
    const char *name = is_set("HTTPS_PROXY") ? "HTTPS_PROXY" : "https_proxy";
    bool has_failures = false;

    for (size_t i = 0; i < refusals->row_count; i++) {
        enum reason reason = refusals->rows[i].reason;
        has_failures |= reason == REASON_DNS_FAILURE || reason == REASON_CONNECT_FAILURE ||
                        reason == REASON_ORIGIN_TIMEOUT;
    }
    if (has_failures && is_set(name))
        message_from(
            "  a hint",
            "this machine has %s set, and the sidecar connects directly. To go through that proxy, add "
            "\"upstream_proxy: $%s\" to the policy's network block",
            name, name);
}

static const char *counted(uint64_t count, const char *noun)
{
    return arena_format("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void print_learned(const struct refusals *refusals, const char *sandbox)
{
    struct string_list parts = {0};

    if (refusals->learned > 0)
        STRING_LIST_ADD(&parts, counted(refusals->learned, "connection"));
    if (refusals->learned_requests > 0)
        STRING_LIST_ADD(&parts, counted(refusals->learned_requests, "request"));
    if (parts.count > 0)
        message("learning let %s through. For a policy that covers this run: postern audit --sandbox %s "
                "--suggest",
                string_list_join(parts, " and "), sandbox);
}

static const char *noun_for(const struct refusals *refusals, uint64_t total)
{
    bool has_connections = refusals->unwritten > 0;

    for (size_t i = 0; i < refusals->row_count; i++)
        has_connections |= !refusals->rows[i].method[0];
    if (refusals->has_requests && has_connections && total > 1)
        return "connections or request";
    return refusals->has_requests ? "request" : "connection";
}

void summary_print(const struct sandbox_state *state, struct log_tail *tail, bool lasts)
{
    struct refusals refusals = refusals_collect(tail, state);
    uint64_t total = refusals.without_a_row + refusals.unwritten;

    for (size_t i = 0; i < refusals.row_count; i++)
        total += refusals.rows[i].count;
    print_learned(&refusals, state->name);
    if (refusals.misplaced_secret)
        message("the host got only the placeholder of %s, as it was in a URL or in a header that the "
                "secret's `headers` does not list",
                refusals.misplaced_secret);
    for (size_t i = 0; i < refusals.host_port_count; i++)
        message("nothing listened on the sandbox's localhost:%u. If this machine's server there was meant: "
                "--host-port %u",
                refusals.host_ports[i], refusals.host_ports[i]);
    if (total == 0)
        return;

    message("%s %s refused or failed:", counted(total, noun_for(&refusals, total)),
            total == 1 ? "was" : "were");
    for (size_t i = 0; i < refusals.row_count; i++)
        print_row(&refusals.rows[i], state, lasts);
    if (!state->has_upstream_proxy)
        suggest_upstream_proxy(&refusals);
    if (refusals.unwritten > 0)
        message_from(arena_format("  %" PRIu64 " more", refusals.unwritten),
                     "came in a flood, and were only counted");
    if (refusals.without_a_row > 0)
        message_from(arena_format("  %" PRIu64 " more are in the log", refusals.without_a_row), "%s",
                     state->audit_path);
    else
        message_from("  the log", "%s", state->audit_path);
}
