#include "proxy/control/capacity.h"

#include "base/notice.h"
#include "system/process.h"

/* For the standard streams, the loop, the listeners, DNS, the gateway, and the spare pipes. */
#define FIXED_DESCRIPTORS 48

static size_t least(size_t one, size_t other)
{
    return one < other ? one : other;
}

/* A connection needs two descriptors, a lingering one needs one, and a pipe two. */
void capacity_set_limits(struct proxy *proxy)
{
    size_t limit = process_raise_descriptor_limit();
    size_t wanted = proxy->policy->limits.connections;

    proxy->pool.limit = proxy->policy->limits.memory_mib * MIB;
    proxy->pool.pipe_limit = least(limit / 32, proxy->pool.limit / POOL_PIPE_SIZE);
    proxy->lingering.limit = least(limit / 16 + 1, 1024);

    size_t reserved = FIXED_DESCRIPTORS + 2 * proxy->policy->inside.host_ports.count +
                      2 * proxy->pool.pipe_limit + proxy->lingering.limit;
    proxy->active.limit = least(wanted, limit > reserved + 2 ? (limit - reserved) / 2 : 1);
    if (proxy->active.limit < wanted)
        notice("the limit of %zu open files leaves room for %zu connections: raise it (ulimit -n) for more",
               limit, proxy->active.limit);
}
