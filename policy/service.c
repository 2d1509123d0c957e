#include "policy/service.h"

#include <stdio.h>
#include <string.h>

const char *const service_protocol_words[] = {"https", "http", "tcp", NULL};

enum protocol service_usual_protocol(uint16_t port)
{
    if (port == PORT_HTTPS)
        return PROTOCOL_TLS;
    return port == PORT_HTTP ? PROTOCOL_HTTP : PROTOCOL_OTHER;
}

static bool parse_range(struct slice text, struct address_range *range, struct problems *problems,
                        struct place place)
{
    struct error error = {0};

    if (address_parse_range(text, range, &error))
        return true;
    problems_add(problems, place, "a service cannot have the addresses \"%.*s\": %s", EXCERPT(text),
                 error_cause(&error).text);
    error_clear(&error);
    return false;
}

void service_set_host(struct service *service, struct slice text, struct problems *problems,
                      struct place place)
{
    struct target target;
    struct slice port;
    const char *fault = target_parse_unicode(text, PORT_HTTPS, &target).detail;

    target_split_port(text, &port);
    if (slice_has(text, '*'))
        fault = "write one exact name, without a wildcard";
    else if (port.length > 0 || slice_has(text, '/'))
        fault = "write the name or the address alone; the port has a key of its own";
    else if (target.is_literal && !target.has_address)
        fault = "write an address like 10.0.0.5 or fd00::5";
    if (fault) {
        problems_add(problems, place, "a service's host cannot be \"%.*s\": %s", EXCERPT(text), fault);
        return;
    }
    service->host = target_host_text(&target);
    service->is_literal = target.is_literal;
    if (target.is_literal)
        service->range_count = parse_range(text, &service->ranges[0], problems, place);
}

static int compare_ranges(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(struct address_range));
}

void service_add_range(struct service *service, struct slice text, struct problems *problems,
                       struct place place)
{
    struct address_range range;

    if (!parse_range(text, &range, problems, place))
        return;
    if (service->is_literal) {
        if (service->range_count > 0 && !address_is_in(&service->ranges[0].first, &range))
            problems_add(problems, place,
                         "%.*s does not hold the service's host, which is an address: leave it out",
                         EXCERPT(text));
    } else if (bsearch(&range, service->ranges, service->range_count, sizeof range, compare_ranges)) {
        return;
    } else if (service->range_count == SERVICE_RANGES_MAX) {
        problems_add(problems, place, "a service has at most %d ranges: join some", SERVICE_RANGES_MAX);
    } else {
        service->ranges[service->range_count++] = range;
        qsort(service->ranges, service->range_count, sizeof range, compare_ranges);
    }
}

static int compare_services(const void *one, const void *other)
{
    const struct service *pair[] = {one, other};
    int order = strcmp(pair[0]->host.text, pair[1]->host.text);

    return order ? order : pair[0]->port - pair[1]->port;
}

static const struct service *find(const struct services *services, const struct service *wanted)
{
    return services->count
               ? bsearch(wanted, services->items, services->count, sizeof *wanted, compare_services)
               : NULL;
}

void service_add(struct services *services, const struct service *service, struct problems *problems,
                 struct place place)
{
    if (!service->host.text[0] || !service->port)
        return; /* which has been reported */
    struct service *earlier = unconst(find(services, service));

    if (earlier && earlier->file && place.line) { /* a later file wins */
        *earlier = *service;
        earlier->line = place.line;
        return;
    }
    if (earlier) {
        problems_add(problems, place, "there are two services for %s:%u: keep one", service->host.text,
                     service->port);
        return;
    }
    struct service *items = services->count < SERVICES_MAX
                                ? reallocarray(services->items, services->count + 1, sizeof *items)
                                : NULL;
    if (!items) {
        problems_add(problems, place, "there is room for %d services at most", SERVICES_MAX);
        return;
    }
    items[services->count] = *service;
    items[services->count++].line = place.line;
    qsort(items, services->count, sizeof *items, compare_services);
    services->items = items;
}

void service_add_text(struct services *services, struct slice text, struct problems *problems)
{
    struct slice ranges = text;
    struct url url = {.scheme = slice_of(""), .authority = slice_cut(&ranges, '=')};
    bool has_scheme = target_split_url(url.authority, &url);
    struct service service = {0};
    struct slice port;
    struct slice host = target_split_port(url.authority, &port);
    uint64_t number = 0;

    while (has_scheme && service.protocol < PROTOCOL_TUNNEL &&
           !slice_equals_nocase(url.scheme, service_protocol_words[service.protocol]))
        service.protocol++;
    if (!slice_to_number(port, UINT16_MAX, &number) || number == 0 || service.protocol == PROTOCOL_TUNNEL ||
        url.rest.length > 0 || (slice_has(text, '=') && ranges.length == 0)) {
        problems_add(
            problems, (struct place){0},
            "a service cannot be \"%.*s\": write HOST:PORT=CIDR, like db.corp.example:5432=10.0.0.0/24",
            EXCERPT(text));
        return;
    }
    service.port = (uint16_t)number;
    service.protocol = has_scheme ? service.protocol : service_usual_protocol(service.port);
    service_set_host(&service, host, problems, (struct place){0});
    while (ranges.length > 0)
        service_add_range(&service, slice_trim(slice_cut(&ranges, ',')), problems, (struct place){0});
    service_add(services, &service, problems, (struct place){0});
}

struct service_text service_format(const struct service *service)
{
    struct service_text result;
    size_t length =
        (size_t)snprintf(result.text, sizeof result.text, "%s://%s:%u",
                         service_protocol_words[service->protocol], service->host.text, service->port);

    for (size_t i = 0; !service->is_literal && i < service->range_count; i++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%c%s", i ? ',' : '=',
                                   address_format_range(&service->ranges[i]).text);
    return result;
}

const struct service *service_find(const struct services *services, const struct target *target)
{
    return services->count ? find(services, &(struct service){target_host_text(target), target->port}) : NULL;
}

const struct service *service_search(const struct services *services, const struct target *target,
                                     struct string_list domains)
{
    const struct service *found = NULL;

    for (size_t i = 0; !found && target->host.length > 0 && services->count > 0 && i < domains.count; i++) {
        struct service wanted = {.port = target->port};

        if (snprintf(wanted.host.text, sizeof wanted.host.text, "%s.%s", target->host.text,
                     domains.items[i]) <= HOSTNAME_MAX)
            found = find(services, &wanted);
    }
    return found && !found->is_literal ? found : NULL;
}
