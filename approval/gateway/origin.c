#include "approval/gateway/origin.h"

#include "policy/target.h"

static bool is_named(const struct target *target, struct string_list names)
{
    struct hostname name;

    for (size_t i = 0; i < names.count; i++) {
        if (hostname_parse_unicode(slice_of(names.items[i]), &name) == HOSTNAME_VALID &&
            hostname_equals(&name, &target->host))
            return true;
    }
    return false;
}

/* Any address will do: DNS rebinding needs a name. */
struct refusal origin_check_host(const struct http_head *head, struct string_list names)
{
    struct slice host;
    struct target target;

    if (http_head_find(head, "host", &host) == 1 && !target_parse(host, PORT_HTTP, &target).reason &&
        (target.is_literal || slice_equals(hostname_slice(&target.host), "localhost") ||
         is_named(&target, names)))
        return NO_REFUSAL;
    return refusal_of(REASON_HOST_MISMATCH,
                      "the gateway does not go by the name in the Host header: start it with --host NAME");
}

static bool is_own_origin(struct slice origin, struct slice host, struct string_list names)
{
    struct url url;
    struct target target;

    if (!target_split_url(origin, &url) || url.rest.length > 0)
        return false;
    /* A proxy in front, which adds TLS, may have rewritten Host. */
    return slice_same_nocase(url.authority, host) ||
           (slice_equals_nocase(url.scheme, "https") &&
            !target_parse(url.authority, PORT_HTTPS, &target).reason && target.port == PORT_HTTPS &&
            is_named(&target, names));
}

struct refusal origin_check_site(const struct http_head *head, struct string_list names)
{
    struct slice host = slice_of("");
    struct slice origin;
    struct slice site = slice_of("none");
    size_t origins = http_head_find(head, "origin", &origin);

    http_head_find(head, "host", &host);
    http_head_find(head, "sec-fetch-site", &site);
    if ((origins == 0 || (origins == 1 && is_own_origin(origin, host, names))) &&
        (slice_equals_nocase(site, "none") || slice_equals_nocase(site, "same-origin")))
        return NO_REFUSAL;
    return refusal_of(REASON_HOST_MISMATCH, "the request comes from another site");
}
