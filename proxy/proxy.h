/* What every connection of a sidecar shares. */
#pragma once

#include "proxy/control/approvals.h"
#include "proxy/frontends/published_ports.h"
#include "proxy/io/meters.h"
#include "proxy/log/audit_log.h"
#include "proxy/log/metrics.h"
#include "proxy/origin/dial.h"
#include "proxy/origin/interfaces.h"
#include "proxy/origin/resolver.h"

/* Connections in the order in which they joined. */
struct roster {
    struct link members;
    size_t count;
    size_t limit;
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
    struct inbound inbound;
    struct approvals approvals;
    struct meters meters;
    struct counts counts;
    bool awaits_probe; /* which comes before any workload */
    bool shows_uuids;
    bool is_frozen;
    struct roster active;
    struct roster lingering; /* over and logged, but waiting for the client to close */
    uint64_t accepted;
};
