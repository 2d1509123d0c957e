#include "proxy/control/traffic.h"

#include <stdio.h>

#include "base/json.h"
#include "base/notice.h"
#include "proxy/core/connection.h"

/* One group for each host, port and grant, while there is room. */
static void count_open(json_t *groups, const struct stream *stream)
{
    const char *grant = stream->verdict.grant != DECISION_NONE ? stream->verdict.request.text : NULL;
    char key[HOSTNAME_MAX + 64];

    snprintf(key, sizeof key, "%s %u %s", stream_host(stream), stream->target.port, grant ? grant : "");
    if (!json_object_get(groups, key) && json_object_size(groups) < SUMMARY_OPEN_MAX)
        json_object_set_new(groups, key,
                            json_pack("{ss si ss?}", "host", stream_host(stream), "port", stream->target.port,
                                      "request_id", grant));
    json_t *group = json_object_get(groups, key);

    json_object_set_new(group, "connections", json_integer(json_number_at(group, "connections") + 1));
}

json_t *traffic_describe(const struct approvals *approvals)
{
    const struct proxy *proxy = CONTAINER_OF(unconst(approvals), struct proxy, approvals);
    struct counts counts = proxy->counts;
    json_int_t connections = 0;
    json_t *groups = json_object();
    json_t *open = json_array();
    const char *key;
    json_t *group;

    /* Those under a grant first: they are what keeps an expired one on the page. */
    for (int wants_grant = 1; wants_grant >= 0; wants_grant--) {
        for (struct link *link = proxy->streams.next; link != &proxy->streams; link = link->next) {
            const struct stream *stream = CONTAINER_OF(link, struct stream, in_proxy);

            if (stream->step->state < STREAM_AUDITING ||
                (stream->verdict.grant != DECISION_NONE) != wants_grant)
                continue;
            connections++;
            counts.bytes_up += stream->up.bytes_written;
            counts.bytes_down += stream->down.bytes_written;
            count_open(groups, stream);
        }
    }
    json_object_foreach (groups, key, group)
        json_array_append(open, group);
    json_decref(groups);
    return json_pack("{sI sI sI so}", "connections", connections, "bytes_up", (json_int_t)counts.bytes_up,
                     "bytes_down", (json_int_t)counts.bytes_down, "open", open);
}

void traffic_cut_off(struct approvals *approvals, const char *by)
{
    struct proxy *proxy = CONTAINER_OF(approvals, struct proxy, approvals);

    if (proxy->is_frozen)
        return;
    notice("%.64s has stopped this sandbox at the gateway. Nothing passes until it has a new token", by);
    records_cut_off(&proxy->log, by);
    connection_freeze_all(proxy);
}
