#include "proxy/core/route.h"

struct refusal route_check_addresses(struct stream *stream, struct address_list answers,
                                     struct checked_address *checked, struct evidence *evidence)
{
    struct address_rules rules = policy_address_rules(stream->proxy->policy, stream->verdict.service);

    if (!interfaces_list(&stream->proxy->interfaces, &rules.own))
        return refusal_of(REASON_OVERLOADED, "the proxy cannot list its own addresses");
    for (size_t i = 0; i < answers.count; i++) {
        enum address_class kind = address_check(&answers.items[i], &rules, &checked[i]);

        if (kind != ADDRESS_PUBLIC) {
            *evidence =
                (struct evidence){.address = &answers.items[i], .address_class = kind, .answers = answers};
            return refusal_of(REASON_PRIVATE_ADDRESS, address_class_explain(kind));
        }
    }
    return NO_REFUSAL;
}

/* A service with addresses of its own is on the near side of an upstream proxy. */
bool route_is_for_upstream(const struct stream *stream)
{
    return stream->proxy->policy->upstream_proxy.port &&
           !(stream->verdict.service && stream->verdict.service->range_count > 0);
}

bool route_upstream_resolves(const struct stream *stream)
{
    return route_is_for_upstream(stream) && stream->proxy->policy->upstream_proxy.connects_by_name;
}

struct refusal route_check_again(struct stream *stream, struct checked_address *checked)
{
    struct address_list reached = {&stream->route.address, 1};

    if (stream->target.host_port)
        return NO_REFUSAL;
    if (stream->route.has_address)
        return route_check_addresses(stream, reached, checked, &(struct evidence){0});
    if (route_upstream_resolves(stream))
        return NO_REFUSAL;
    return refusal_of(REASON_PRIVATE_ADDRESS,
                      "its address is unknown, and the reloaded policy checks addresses");
}
