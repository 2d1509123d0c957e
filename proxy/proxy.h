/* What every connection of a sidecar shares. */
#pragma once

#include "proxy/control/approvals.h"
#include "proxy/inspection/destinations.h"
#include "proxy/inspection/tls_contexts.h"
#include "proxy/io/meters.h"
#include "proxy/origin/dial.h"
#include "proxy/origin/interfaces.h"
#include "proxy/origin/resolver.h"

/* Oldest first. */
struct connection_list {
    struct link members;
    size_t count;
    size_t limit;
};

/* For the metrics. The bytes are those of the streams that have ended. */
struct counts {
    uint64_t by_reason[REASON_COUNT]; /* REASON_NONE counts the allowed ones */
    uint64_t requests_by_reason[REASON_COUNT];
    uint64_t requests_with_secret;
    uint64_t requests_would_deny;
    uint64_t would_deny;
    uint64_t bytes_up;
    uint64_t bytes_down;
    uint64_t reloads;
    uint64_t failed_reloads;
};

struct proxy {
    uv_loop_t loop;
    struct policy *policy; /* a reload changes what it holds */
    struct poller poller;
    struct pool pool;
    struct audit_log log;
    struct resolver resolver;
    struct interfaces interfaces;
    struct dialler dialler;
    struct approvals approvals;
    struct tls_contexts *tls; /* NULL until a policy inspects */
    struct destinations destinations;
    struct name_table *names;           /* NULL without transparent connections */
    struct host_port_relay *host_ports; /* NULL without any */
    struct string_list search_domains;  /* of a pod, whose clients try each before the name itself */
    struct meters meters;
    struct counts counts;
    bool awaits_probe;      /* which comes before any workload */
    enum platform platform; /* refusals give advice that holds there, and DeerFlow's show requests as UUIDs */
    bool is_frozen;
    struct connection_list active;
    struct connection_list lingering; /* ended and logged, but waiting for the client to close */
    struct link streams;              /* those that have a verdict of the policy, which may yet change */
    uint64_t accepted;
};
