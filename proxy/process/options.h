/* The sidecar's command line, which `postern proxy` shares. */
#pragma once

#include "approval/client/base_fetch.h"
#include "audit/record.h"
#include "channel/channel.h"
#include "config/policy_source.h"
#include "net/socket_address.h"
#include "program/flags.h"
#include "proxy/frontends/published_ports.h"

struct options {
    struct policy_source source;
    union socket_address listen;
    const char *audit_path; /* NULL for standard output */
    const char *ca_output;  /* may be NULL */
    struct audit_identity identity;
    bool has_dns;
    union socket_address dns;
    struct gateway_endpoint *gateway; /* may be NULL */
    struct fetched_base base;         /* the gateway's, as it was at the start */
    bool has_metrics;
    union socket_address metrics;
    bool checks_health;
    bool awaits_probe;
    bool has_inside;
    struct address *refused;
    size_t refused_count;

    /* In a Kubernetes pod. */
    bool is_in_pod;
    struct string_list search_domains;

    /* Under the launcher. All but the first come from the channel, as some of the above do. */
    bool has_channel;
    bool inherits_listener;
    bool asks;
    bool forgets_denials;
    bool shows_uuids;
    struct published_options published;
    json_t *tls_setup; /* the setup's `authority` and `trusted`, or NULL */
};

/* Whatever the result, the caller frees the options. */
MUST_USE enum flags_result options_parse(int argc, char **argv, struct options *options);

/* Only with a team's token: any other sidecar starts without waiting for its gateway. */
MUST_USE bool options_fetch_base(struct options *options, struct error *error);

/* From the file and the flags, under the base policies, for a sidecar that runs alone. The secrets' files are
 * not read yet. */
MUST_USE bool options_load_policy(const struct options *options, struct policy *policy, struct error *error);

/* False if it is no address, or memory runs out. */
MUST_USE bool options_add_refused(struct options *options, const char *text);

void options_free(struct options *options);
