#include "policy/target.h"

#include <stdio.h>
#include <string.h>

typedef enum hostname_status name_parser(struct slice text, struct hostname *name);

struct slice target_split_port(struct slice authority, struct slice *port)
{
    struct slice tail = slice_tail(authority, ':');

    *port = slice_of("");
    if (tail.length == authority.length || slice_has(tail, ']'))
        return authority;
    struct slice host = slice_first(authority, authority.length - tail.length - 1);
    if (slice_has(host, ':') && !slice_starts_with(host, "["))
        return authority;
    *port = tail;
    return host;
}

/* wget and Python leave out an IPv6 address's brackets. Where a port must follow, that has one meaning. */
static struct slice split_mandatory_port(struct slice authority, struct slice *port)
{
    struct slice tail = slice_tail(authority, ':');
    struct slice host = slice_first(authority, authority.length - tail.length - 1);

    if (tail.length == authority.length || !address_parse(host, &(struct address){0}))
        return target_split_port(authority, port);
    *port = tail;
    return host;
}

static struct refusal malformed(const char *detail)
{
    return refusal_of(REASON_BAD_REQUEST, detail);
}

static struct refusal parse(struct slice authority, uint16_t default_port, name_parser *parse_name,
                            struct target *target)
{
    struct slice port;
    struct slice place = slice_tail(authority, '@');
    uint64_t number = default_port;

    *target = (struct target){.written = default_port ? target_split_port(place, &port)
                                                      : split_mandatory_port(place, &port)};
    if (slice_has(authority, '@'))
        return malformed("a user name or password stands before the host");
    if (port.length > 0 && (!slice_to_number(port, UINT16_MAX, &number) || number == 0))
        return malformed("the port is not a number from 1 to 65535");
    target->port = (uint16_t)number;

    enum hostname_status status = parse_name(target->written, &target->host);
    target->is_literal = status == HOSTNAME_IP_LITERAL;
    target->has_address = target->is_literal && address_parse(target->written, &target->address);
    if (target->is_literal)
        return NO_REFUSAL;
    if (status != HOSTNAME_VALID)
        return malformed(hostname_explain(status));
    return number == 0 ? malformed("the port is missing") : NO_REFUSAL;
}

struct refusal target_parse(struct slice authority, uint16_t default_port, struct target *target)
{
    return parse(authority, default_port, hostname_parse, target);
}

struct refusal target_parse_unicode(struct slice authority, uint16_t default_port, struct target *target)
{
    return parse(authority, default_port, hostname_parse_unicode, target);
}

struct host_text target_host_text(const struct target *target)
{
    struct host_text result;

    if (target->has_address)
        snprintf(result.text, sizeof result.text, address_is_ipv4(&target->address) ? "%s" : "[%s]",
                 address_format(&target->address).text);
    else
        memcpy(result.text, target->host.text, sizeof result.text);
    return result;
}

bool target_split_url(struct slice text, struct url *url)
{
    struct slice scheme = slice_first(text, slice_span_until(text, ":/?#"));
    struct slice rest = slice_after(text, scheme.length);

    if (scheme.length == 0 || !slice_starts_with(rest, "://"))
        return false;
    rest = slice_after(rest, 3);
    url->scheme = scheme;
    url->authority = slice_first(rest, slice_span_until(rest, "/?#"));
    url->rest = slice_after(rest, url->authority.length);
    return true;
}
